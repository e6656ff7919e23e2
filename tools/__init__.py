"""Programs for developers: building, training and benchmarks."""
