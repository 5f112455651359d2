"""What a formula is made of, and how it is read, rewritten and printed."""
