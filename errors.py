"""The errors that a user may see."""


class KinemimeError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""
