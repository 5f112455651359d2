"""The loop as a Markov chain: tempering, exchanges and warm-up."""
