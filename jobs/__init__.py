"""What a user asks for, as plain data in and out. Nothing here touches Blender, so it can run in a thread."""
