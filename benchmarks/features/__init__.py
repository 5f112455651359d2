"""The rows of `survey.py`. Each module's `rows()` times one interface."""
