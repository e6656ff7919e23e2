"""Puts what a photo or a video shows into the scene."""
