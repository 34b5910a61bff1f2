"""An example plug-in for knowledge-pipeline."""
