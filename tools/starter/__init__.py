"""Train and measure the starter model. docs/starter.md describes the method."""
