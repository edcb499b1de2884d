"""Arrays other than NumPy's, and the devices that hold some."""
