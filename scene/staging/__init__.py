"""The scene around a character, read as plain data for `edits/staging`."""
