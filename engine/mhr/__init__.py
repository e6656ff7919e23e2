"""MHR, the body model that SAM 3D Body poses."""
