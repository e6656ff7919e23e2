"""Rigs the user's own meshes."""
