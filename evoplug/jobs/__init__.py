"""What the commands do between reading a table and printing the result."""

DEFAULT_REGRESSOR = "neural-tree"  # Here, so that ``--help`` names it without importing NumPy.
