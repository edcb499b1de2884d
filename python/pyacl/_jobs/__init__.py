"""Each operator's checked arguments, and what its jobs know beyond their plans."""
