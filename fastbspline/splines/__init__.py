"""Knots, and splines as functions."""
