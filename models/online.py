"""Blender's switch for online access. This also runs without Blender, so it never imports `bpy` itself."""

import sys
from pathlib import Path

from ..errors import KinemimeError


def check_online(purpose: str) -> None:
    """Call this before any use of the network, since Blender blocks nothing itself.

    The bpy module always starts offline, which is not the user's choice, so the switch is ignored there.
    """
    app = getattr(sys.modules.get("bpy"), "app", None)
    if app is None or app.online_access:
        return
    if __name__.startswith("bl_ext.") or Path(app.binary_path).is_file():
        cure = (
            "Start it without --offline-mode."
            if app.online_access_override
            else "Turn on Preferences > System > Network > Allow Online Access, or start Blender with --online-mode."
        )
        raise KinemimeError(f"Blender is offline, so Kinemime cannot {purpose}. {cure}")
