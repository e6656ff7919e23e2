"""Tells where Kinemime's native library lies. Kinemime loads it with ctypes."""

import sys
from pathlib import Path

_ENDING = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
LIBRARY = Path(__file__).with_name(f"libkinemime{_ENDING}")
