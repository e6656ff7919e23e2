"""Takes: actions that remember how they were made."""
