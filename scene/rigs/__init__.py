"""Reads and builds armatures."""
