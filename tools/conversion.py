"""What the converters of bundled models share. Like them, it imports nothing of the package."""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import gguf
from numpy.typing import NDArray

BUNDLED = Path(__file__).resolve().parents[1] / "models" / "bundled"
# Nothing in a wheel is run, so these serve every platform and Python.
_WHEEL_TAGS = ("--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--only-binary=:all:")


def opened(wheel: Path, sha256: str) -> zipfile.ZipFile:
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != sha256:
        raise OSError(f"{wheel.name} is not the published file: its SHA-256 differs")
    return zipfile.ZipFile(wheel)


def finish(writer: gguf.GGUFWriter, tensors: Mapping[str, NDArray[Any]]) -> None:
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make_missing(names: Iterable[str], version: int, wheel: str, convert: Callable[[Path, Path], None]) -> None:
    """Make the files that are missing or in another format. Raises OSError with the cause."""

    def is_current(path: Path) -> bool:
        return path.exists() and gguf.GGUFReader(path).fields["kinemime.format_version"].contents() == version

    if not (missing := [name for name in names if not is_current(BUNDLED / name)]):
        return
    with tempfile.TemporaryDirectory(prefix=".kinemime-", dir=BUNDLED) as folder:
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "download", "--quiet", "--no-deps"]
        if subprocess.run([*pip, *_WHEEL_TAGS, "--dest", folder, wheel], stdout=sys.stderr).returncode:
            raise OSError(f"pip cannot download {wheel}, for the reason above")
        for name in missing:
            convert(next(Path(folder).glob("*.whl")), Path(folder, name))
            Path(folder, name).replace(BUNDLED / name)
