"""Questions about a fit: which method, how many directions, which variables, and how sure."""
