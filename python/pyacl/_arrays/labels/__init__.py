"""xarray's DataArrays, whose axes have names and coordinates, and whose attributes describe the values."""
