"""Rows of the table of workloads, one module a topic."""
