"""Weight files, back ends, tokenizers, the networks and the sampler."""
