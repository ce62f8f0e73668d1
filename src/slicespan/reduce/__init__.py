"""Finding directions: what the methods share, and a file for each in `methods`."""
