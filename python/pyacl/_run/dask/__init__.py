"""Arrays in chunks. Only `graph` imports Dask, once one of its arrays is met."""
