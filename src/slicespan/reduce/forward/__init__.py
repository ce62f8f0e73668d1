"""Fit y given a few indices, and move the indices to suit."""
