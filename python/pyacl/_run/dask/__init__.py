"""Dask arrays. Nothing here is imported before one is met."""
