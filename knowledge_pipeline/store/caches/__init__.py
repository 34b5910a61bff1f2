"""Results that are expensive to compute again: stage outputs, vectors and the model revisions behind them."""
