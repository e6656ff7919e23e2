"""The operators for photos and videos."""
