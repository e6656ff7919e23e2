"""From what the networks see in a picture to bodies on a floor. See docs/reference/capture.md."""
