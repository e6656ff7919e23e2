"""MediaPipe's networks: the pose, which makes the draft photo model, and the hands and face."""
