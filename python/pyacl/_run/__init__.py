"""From checked arguments to a result, for any operator: the cache, the host, devices and Dask."""
