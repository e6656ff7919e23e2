"""Chooses, installs, loads and checks models."""
