"""Paths, waypoints, targets and key poses, as objects in the scene."""
