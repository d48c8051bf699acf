"""Making functions from data."""
