"""What all dynamic models share: records, gaps, scores and baselines."""
