"""Repacks a published wheel so that every supported Blender unpacks it rightly, and so that it is smaller."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path


def fitted_name(name: str, pythons: Sequence[str]) -> str:
    """`pythons` are those of the supported Blenders, such as "3.11", the oldest first."""
    *package, python, abi, platform = name.split("-")
    tags = [f"cp{each.replace('.', '')}" for each in pythons]
    if abi == "abi3":  # Blender 4.3.0 skips a wheel that does not name its exact Python version.
        python = ".".join(tags)
    elif (
        python in tags[1:]
    ):  # 4.2.0 reads no Python tag, and takes the name that sorts last. A build number sorts first.
        package = [*package[:2], "1"]
    return "-".join([*package, python, abi, platform])


def _fitted_path(path: str) -> str:
    # Blender 4.2 and 4.3 leave these where they lie, and pi_heif has its DLLs for Windows there.
    path = re.sub(r"^[^/]+\.data/(platlib|purelib)/", "", path)
    # Blender skips a wheel whose folder is there already, so an update would keep what was unpacked wrongly before.
    return re.sub(r"^([^/]+)\.dist-info/", r"\1+1.dist-info/", path)


def repack(wheel: Path, target: Path) -> None:
    """Other extensions share what is unpacked, so no file is changed, and only the package's own tests are left out."""
    rows = []
    with zipfile.ZipFile(wheel) as published, zipfile.ZipFile(target, "w") as packed:
        record = next(each for each in published.infolist() if re.fullmatch(r"[^/]+\.dist-info/RECORD", each.filename))

        def add(name: str, like: zipfile.ZipInfo, content: bytes) -> None:
            entry = zipfile.ZipInfo(name, like.date_time)
            entry.external_attr = like.external_attr
            packed.writestr(entry, content, zipfile.ZIP_LZMA)

        for entry in published.infolist():
            if entry.is_dir() or entry is record or "tests" in entry.filename.split("/")[:-1]:
                continue
            name, content = _fitted_path(entry.filename), published.read(entry)
            add(name, entry, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.append((name, f"sha256={digest}", str(len(content))))
        listing = io.StringIO()  # Blender removes a wheel by this list.
        csv.writer(listing, lineterminator="\n").writerows([*rows, (_fitted_path(record.filename), "", "")])
        add(_fitted_path(record.filename), record, listing.getvalue().encode())
