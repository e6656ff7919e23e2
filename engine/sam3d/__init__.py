"""SAM 3D Body, which finds a posed body in a photo."""
