"""Questions about a fit: how many directions, which variables, how sure, and how well it predicts."""
