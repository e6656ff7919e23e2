"""A second Blender, with no window, for work that replaces the open file."""
