"""The three methods of Zhang and Cho (2001)."""
