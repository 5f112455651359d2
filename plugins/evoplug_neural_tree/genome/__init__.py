"""A neural tree, the spaces and priors that it is drawn from, and its score on data."""
