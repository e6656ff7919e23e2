"""Kimodo, the motion model: its files, its network and its sampler."""
