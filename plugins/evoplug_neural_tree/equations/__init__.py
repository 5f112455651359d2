"""A fitted estimator as equations, from which the core steps, linearises and exports it."""
