"""The long work of rigging a bare mesh."""
