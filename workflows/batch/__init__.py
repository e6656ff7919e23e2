"""Job files, resuming, workers and the gallery."""
