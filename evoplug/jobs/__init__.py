"""What the commands do between reading a table and printing the result."""
