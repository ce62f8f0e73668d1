"""The mathematics, on arrays. Nothing here knows of scikit-learn or of files."""
