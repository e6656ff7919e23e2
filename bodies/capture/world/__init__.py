"""From the landmarks in the frames of a video to motion in the world. See docs/internals/world.md."""
