"""What the commands do between reading a table and printing the result."""

BEST_DYNAMIC = "identify"  # What ``--dynamic`` stands for.
DEFAULT_REGRESSOR = "neural-tree"  # Here, so that ``--help`` names it without importing NumPy.
