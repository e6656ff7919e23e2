"""Hatch runs this before it builds a wheel, so that `pip install` gives a working draft model and human."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundledModels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tools = sys.modules["kinemime_tools"] = module_from_spec(ModuleSpec("kinemime_tools", None, is_package=True))
        tools.__path__.append(str(Path(self.root, "tools")))  # Importable with none of the package above it.
        for converter in ("draft_model", "human_model"):
            try:
                import_module(f"kinemime_tools.{converter}").make()
            except OSError as error:
                if version != "editable":  # A checkout can do without it for now: ./run tries again.
                    raise
                self.app.display_warning(f"A bundled model is missing: {error}")
