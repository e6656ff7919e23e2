"""Skeletons, clips and their files. Everything here is Y up, faces +Z at rest, and is in metres and radians."""
