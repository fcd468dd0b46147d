"""Ground truth, training on it, and graduation."""
