"""Independent runs of an exact algorithm, their draws, and whether those can be trusted."""
