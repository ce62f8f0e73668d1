"""A fitted model as plain records, with its summary and its file. Applying one needs NumPy alone."""
