"""All access to Blender's data. Only this package converts to Blender's axes and units."""
