"""Changes a live library safely: a plan before, a gate during, scores afterwards, and the way back."""
