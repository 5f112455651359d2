"""What each slot of a step expects, and the parts that the engine itself supplies."""
