"""The small network that reads motion in the world from landmarks over time."""
