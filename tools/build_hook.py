"""Hatch runs this before it builds a wheel, so that `pip install` gives a working draft model."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DraftModel(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            runpy.run_path(str(Path(self.root, "tools", "draft_model.py")))["make"]()
        except OSError as error:
            if version != "editable":  # A checkout can do without it for now: ./run tries again.
                raise
            self.app.display_warning(f"The draft model is missing: {error}")
