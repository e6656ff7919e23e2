"""An animated preview, drawn without Blender."""
