"""The parts of capture that cannot wait for later frames."""
