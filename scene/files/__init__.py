"""Reads character files, and says where a result goes."""
