"""The arrays of every library as operands, and the devices that hold some."""
