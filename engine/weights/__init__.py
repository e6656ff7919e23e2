"""Weight files, and the tensors in them."""
