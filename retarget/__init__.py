"""Puts a clip on any humanoid rig: bone roles, rest-pose correction, planted feet and the report."""
