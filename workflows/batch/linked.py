"""The files that a rig or a clip links to, such as textures and libraries. An output is stale once one has changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ... import inputs
from ...errors import KinemimeError
from ...scene.headless import client
from . import receipts
from .batch_jobs import BatchJob, OutputFile, files_in

_WITH_LINKED_MOTION = (".blend", ".gltf")  # Other clip files link only to textures, which a clip does not need.


def sources(target: OutputFile, jobs: Iterable[BatchJob]) -> list[str]:
    """The files whose links count for this output of these jobs."""
    rigs = [target.values["rig"]] if target.values.get("rig") else []
    others = (
        file
        for job in jobs
        for file in files_in(job.values).values()
        if file.lower().endswith(_WITH_LINKED_MOTION) and file not in job.needs
    )
    return list(dict.fromkeys([*rigs, *others]))


class Links:
    """It takes Blender to list a file's links. Receipts hold the list, so a batch that is up to date starts none."""

    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write
        self.found: dict[str, list[Path]] = {}
        self._digests = receipts.Digests()

    def of(self, source: str) -> list[Path]:
        if source not in self.found:
            path = Path(source)
            with inputs.guarded() as read, suppress(KinemimeError, RuntimeError):  # Its job will name the cause.
                if os.path.isfile(path):  # noqa: PTH113 - This one never raises.
                    client.call("scene.files.importing:note_links", path, path=path)
            self.found[source] = [file for file in read if file != path]
        return self.found[source]

    def hashes(self, sources: list[str]) -> list[dict[str, str]]:
        """For a receipt: those of each source's links, by their paths from its folder."""
        return [
            {_relative(file, source): self._digests.of_file(str(file)) for file in self.of(source)}
            for source in sources
        ]

    def is_current(self, target: OutputFile, sources: list[str]) -> bool:
        """Whether the output is up to date, in its links too."""
        receipt = receipts.read(target)
        if not receipt or not sources:
            return bool(receipt)
        if "links" not in receipt:
            return self._adopt(target, sources, receipt["status"])
        with suppress(TypeError, ValueError, AttributeError):  # Baking again mends a bad receipt.
            return all(self._is_same(*each) for each in zip(sources, receipt["links"], strict=True))
        return False

    def _is_same(self, source: str, before: dict[str, str]) -> bool:
        files = (os.path.normpath(Path(source).parent / name) for name in before)
        if list(map(self._digests.of_file, files)) == list(before.values()):
            return True
        # The project may have moved away from a file that it links to by a full path.
        return sorted(self.hashes([source])[0].values()) == sorted(before.values())

    def _adopt(self, target: OutputFile, sources: list[str], status: list[int]) -> bool:
        """The first receipts list no links. Times then tell, unless the output is a copy, and from now on contents."""
        files = [file for source in sources for file in self.of(source) if os.path.exists(file)]
        if receipts.status(Path(target.path)) == status and any(receipts.status(f)[1] > status[1] for f in files):
            return False
        if self._may_write:
            receipts.amend(target, {"links": self.hashes(sources)})
        return True


def _relative(file: Path, source: str) -> str:
    try:
        return Path(os.path.relpath(file, Path(source).parent)).as_posix()
    except ValueError:  # Another drive.
        return str(file)
