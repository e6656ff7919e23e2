"""Kinemime: motion from text, on any humanoid rig, inside Blender."""
