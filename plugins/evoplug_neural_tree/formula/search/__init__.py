"""The formula search, as a problem and a recipe for the engine."""
