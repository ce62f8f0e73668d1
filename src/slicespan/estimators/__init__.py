"""Thin scikit-learn classes over the mathematics and the sources."""
