"""How large a motion may be, wherever it comes from. docs/reference/limits.md states these."""

from ..errors import KinemimeError

MOST_FRAMES, MOST_JOINTS, MOST_POSES = 500_000, 2_000, 20_000_000  # The last is frames times joints.
MOST_BONES = 10_000  # Of an armature.
MOST_SECONDS = 4 * 3600


def most_frames(joints: int) -> int:
    return min(MOST_FRAMES, MOST_POSES // max(joints, 1))


def check_animation(name: str, frames: int, bones: int) -> None:
    """Refuse, before it is sampled, an armature's animation that would not fit in memory."""
    if frames > (most := most_frames(bones)):
        raise KinemimeError(
            f'The animation of "{name}" has {frames:,} frames, and the limit for its {bones:,} bones is {most:,}. '
            "Remove any stray key that lies far from the others, or split the action."
        )
