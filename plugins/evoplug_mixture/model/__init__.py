"""What the methods of fitting share: the prepared table, folds, smoothing and the result."""
