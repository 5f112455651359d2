"""The search for short, exact formulas."""
