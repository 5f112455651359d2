"""The default method: cross-validation over size, covariance type and smoothing."""
