"""From photos and videos to bodies."""
