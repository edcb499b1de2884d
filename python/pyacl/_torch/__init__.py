"""pyacl in the place of torch's own functions."""
