"""People with a mesh: captured bodies and the mannequin."""
