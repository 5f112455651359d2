"""The one loop that every algorithm runs on. It knows no representation."""
