"""Bakes a photo's colours into the human's texture."""
