"""Pooling over two or three axes."""
