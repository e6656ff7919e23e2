"""The human in Blender: its objects and materials, and the sliders that reshape it."""
