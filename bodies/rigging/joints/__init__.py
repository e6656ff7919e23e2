"""Finds the joints of a bare humanoid mesh, from its shape."""
