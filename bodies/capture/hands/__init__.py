"""From a hand's landmarks to the wrist and the fingers of a body."""
