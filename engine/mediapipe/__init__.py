"""MediaPipe's pose networks, which make the draft photo model."""
