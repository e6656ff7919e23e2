"""Edits of a finished take, on plain data."""
