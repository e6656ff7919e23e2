"""Finds which bone plays which part of the body."""
