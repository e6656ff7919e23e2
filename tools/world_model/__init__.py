"""Trains models/bundled/world.gguf. See docs/internals/world.md."""
