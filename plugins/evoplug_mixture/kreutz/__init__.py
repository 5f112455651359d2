"""The method of Kreutz, Busse and Sendhoff (2000)."""
