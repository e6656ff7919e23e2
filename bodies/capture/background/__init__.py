"""What the background of a video shows: its cuts, and how its camera moves."""
