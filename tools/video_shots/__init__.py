"""Videos of generated humans whose joints and camera are known, for `benchmark_video`."""
