"""The body of the loop, in each of its orders."""
