"""What the buttons do, and what scripts call."""
