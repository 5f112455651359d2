"""The posterior over mixtures of unknown size (Richardson and Green 1997)."""
