"""Compile policy, the C binding and the thread pool."""
