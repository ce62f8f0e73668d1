"""Fitting predictors, and applying models to files."""
