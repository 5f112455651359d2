"""The default learner: a committee of trees, each grown by its evidence."""
