"""Train and measure the starter model. docs/internals/starter.md describes the method."""
