"""The classifier's mathematics: features, regression, confidence, model and training."""
