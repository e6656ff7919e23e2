"""Writes a character and its takes to GLB, FBX and .blend files."""
