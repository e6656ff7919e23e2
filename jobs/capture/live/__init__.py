"""Live capture: a page in the user's browser sends the camera's frames, and they are followed and recorded."""
