"""From a bare mesh in a file to a rigged character in another. `scene/rigging/` does the same in the open file."""

import os
from pathlib import Path
from typing import Any

from ..errors import KinemimeError, concerning
from ..files import check_writable
from ..options import RIGGING, Values, to_keywords
from ..progress import Job, Progress
from ..scene.export import game_engines
from ..scene.files import sources
from ..scene.files.output import CHARACTER_ENDINGS
from ..scene.headless import client


class RigFile:
    """All its work is in the second Blender, so a large mesh is read once and is never in two processes."""

    def __init__(self, source: Path, values: Values) -> None:
        """`values` are those of `options.RIGGING`."""
        self._source, self._options = source, to_keywords(RIGGING, values)
        RIGGING["skeleton"].check(self._options.get("skeleton"))
        with concerning("rig_mesh"):
            sources.check_rig_file(source)

    def check(self, output: Path) -> None:
        if output.suffix.lower() not in CHARACTER_ENDINGS:
            endings = ", ".join(CHARACTER_ENDINGS)
            raise KinemimeError(f"Cannot write a rig to {output}: give a name that ends in one of {endings}.")
        if os.path.exists(output) and output.samefile(self._source):
            raise KinemimeError(f"Cannot write {output}: it is the mesh's own file. Choose another name.")
        check_writable(output)

    def write(self, output: Path) -> dict[str, Any]:
        """Write the file whole or not at all, and return a report that fits in JSON."""
        self.check(output)
        with game_engines.written_together(output, None) as temp_path:
            files = {"source": self._source, "temp_path": temp_path, "output": output}
            report = client.call("scene.headless.rig_tasks:write", self._source, **files, **self._options)
        return {"output": str(output), "skeleton": self._options.get("skeleton", "mixamo"), **report}

    def run(self, output: Path) -> Job[dict[str, Any]]:
        """`write`, with its progress."""
        return client.watched(lambda: self.write(output), Progress(f"Reading {self._source.name}", 0, 0))
