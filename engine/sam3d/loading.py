"""Loads SAM 3D Body from a folder that holds its three published GGUF files, under any names."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...errors import KinemimeError
from ..mhr.model import Mhr
from ..weights.gguf_file import KINDS, read_gguf
from ..weights.tensors import WeightFile, unreadable
from .decoder import Decoder
from .dinov3 import Backbone
from .pose import PoseTables

BACKBONE, BRANCH, RIG = "sam3d.body.dinov3.vith16plus", "sam3d.body.pose_branch", "sam3d.mhr.lod1"
_PUBLISHED = {BACKBONE: "body-dinov3-f32.gguf", BRANCH: "body-pose-branch-f32.gguf", RIG: "mhr-lod1-f32.gguf"}
# Each setting of the branch, and the companion's setting that it must equal.
_COMPANIONS = (
    ("sam3d.required_backbone", BACKBONE, "general.architecture"),
    ("sam3d.source.checkpoint_sha256", BACKBONE, "sam3d.source.checkpoint_sha256"),
    ("sam3d.source.config_sha256", BACKBONE, "sam3d.source.config_sha256"),
    ("sam3d.required_mhr_sha256", RIG, "sam3d.source.asset_sha256"),
)


@dataclass(frozen=True, eq=False)
class BodyModel:
    folder: Path
    fingerprint: str
    backbone: Backbone
    decoder: Decoder
    tables: PoseTables
    mhr: Mhr

    @property
    def name(self) -> str:
        return self.folder.name


def find_files(folder: Path, also: Iterable[Path] = ()) -> dict[str, WeightFile]:
    """By architecture. Other files may lie in the folder too, and `also` elsewhere. Published names come first."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".gguf")
    except NotADirectoryError:
        raise KinemimeError(f"{folder} is not a folder. Give the folder of SAM 3D Body's three .gguf files.") from None
    except OSError as error:
        raise unreadable(folder, error) from error
    paths += [path for path in also if path.parent != folder]
    files: dict[str, WeightFile] = {}
    faults = []
    for path in sorted(paths, key=lambda path: path.name not in _PUBLISHED.values()):
        try:
            file = read_gguf(path, *sorted(_PUBLISHED, key=lambda kind: _PUBLISHED[kind] != path.name))
            files.setdefault(file.metadata["general.architecture"], file)
        except KinemimeError as error:
            faults.append(str(error))
    for kind, name in _PUBLISHED.items():
        if kind not in files:
            cure = faults[0] if faults else "Put all three of the model's files there."
            raise KinemimeError(f"{folder} lacks a usable copy of {KINDS[kind]} ({name}). {cure}")
    return files


def load_body_model(folder: Path, also: Iterable[Path] = ()) -> BodyModel:
    files = find_files(folder, also)
    for file in files.values():
        file.check_version("sam3d.schema_version", 1)
    branch = files[BRANCH]
    for key, kind, companion_key in _COMPANIONS:
        if branch.setting(key, str) != files[kind].setting(companion_key, str):
            raise KinemimeError(
                f"{branch.path} was not made for {files[kind].path.name}: its {key} differs. Use three files of one"
                " release."
            )
    backbone, mhr = Backbone.load(files[BACKBONE]), Mhr.load(files[RIG])
    decoder, tables = Decoder.load(branch, backbone.width), PoseTables.load(branch, mhr)
    for file in files.values():
        file.close()
    fingerprint = hashlib.sha256("".join(files[kind].fingerprint() for kind in _PUBLISHED).encode()).hexdigest()
    return BodyModel(folder, fingerprint, backbone, decoder, tables, mhr)
