"""How a user's signals reach any dynamic model, and how its answers come back."""
