"""Linear dynamic models, tuned by held-back error, and what they tell of a plant."""
