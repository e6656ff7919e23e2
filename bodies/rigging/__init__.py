"""Gives a bare mesh a skeleton and weights, on plain arrays."""
