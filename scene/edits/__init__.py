"""Edits of the action that an armature plays."""
