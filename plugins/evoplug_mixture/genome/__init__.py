"""A normal mixture, and the mathematics on one: EM, conditioning, merging and splitting."""
