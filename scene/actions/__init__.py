"""Reads and writes actions and their F-curves."""
