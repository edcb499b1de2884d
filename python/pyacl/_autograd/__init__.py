"""Calls that torch must see: their gradients, and the operator that it traces. It imports torch."""
