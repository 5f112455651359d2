"""What every method's fit leaves behind: predictions, intervals and formulas."""
