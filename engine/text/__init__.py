"""The text encoders and their tokenizers."""
