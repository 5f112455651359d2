"""What the estimators' methods share: the prepared table, its folds, and smoothing."""
