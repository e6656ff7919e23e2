"""What Blender stores of Kinemime's settings, and the status that panels show."""
