"""The CPU back ends: native kernels, and numpy."""
