"""Search: the legs, their fusion and the cited results."""
