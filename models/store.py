"""Where models are stored: bundled ones beside the code, the others in a folder that survives updates."""

import ctypes
import json
import math
import os
import shutil
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..errors import KinemimeError
from ..files import parse_json, read_bytes, written_whole
from .catalogue import (
    DRAFT,
    LLAMA_ENCODERS,
    MHR_FOLDER,
    MODELS,
    MOTION_MODELS,
    PHOTO_MODELS,
    RECOMMENDED,
    STARTER,
    Model,
)

BUNDLED = Path(__file__).with_name("bundled")
HANDS, FACE, WORLD = BUNDLED / "hands.gguf", BUNDLED / "face.gguf", BUNDLED / "world.gguf"
IN_ZIP, PARTIAL, ABSENT = "bundled", "partly downloaded", "not installed"
_FORMAT = 1
_MEMORY_FOR_THE_REST = 4e9  # Blender, the denoiser and the system.
_NOWHERE = Path(os.devnull, "no-home-folder")  # Nothing can be made there, so caches are skipped.
_moved_to: Path | None = None


@dataclass(frozen=True)
class Record:
    """What installed.json says of a model. A file that is put into the model's folder by hand needs none."""

    sha256: dict[str, str] = field(default_factory=dict)  # By file name, as they were when installed.
    elsewhere: str | None = None  # The user's own copy, which is used in place and never deleted.
    apart: dict[str, str] = field(default_factory=dict)  # By name, the companions of that copy in other folders.


def move(folder: Path | None) -> None:
    """Look in another folder from now on, as the preferences can ask. KINEMIME_HOME still comes first."""
    global _moved_to
    _moved_to = folder


def home() -> Path:
    if chosen := os.environ.get("KINEMIME_HOME") or _moved_to:
        place = str(chosen)
    elif sys.platform == "win32":
        place = f"{os.environ.get('LOCALAPPDATA') or '~/AppData/Local'}/Kinemime"
    elif sys.platform == "darwin":
        place = "~/Library/Application Support/Kinemime"
    else:
        place = f"{os.environ.get('XDG_DATA_HOME') or '~/.local/share'}/kinemime"
    place = os.path.expanduser(place)
    return _NOWHERE if place.startswith("~") else Path(place)


@contextmanager
def claimed(model: Model) -> Iterator[bool]:
    """Lock the model's folder, and yield whether that worked. The lock ends with the process."""
    from filelock import FileLock, Timeout  # It takes a while to load.

    lock = FileLock(home() / "locks" / f"{model.name}.lock", thread_local=False)  # Any thread may end a job.
    try:
        (home() / "locks").mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            lock.acquire(blocking=False)
    except OSError as error:
        raise KinemimeError(
            f"Cannot write to the model store {home()}: {error.strerror}. Set KINEMIME_HOME to a folder of your own."
        ) from error
    try:
        yield lock.is_locked
    finally:
        lock.release()


def folder(model: Model) -> Path:
    return home() / "models" / model.name


def self_check_folders() -> tuple[Path, Path]:
    """The self-checks that come with the bundled models, and those made on this machine."""
    return BUNDLED / "self-checks", home() / "cache" / "self-checks"


def read_record(model: Model) -> Record:
    try:
        fields = parse_json(read_bytes(folder(model) / "installed.json", 1_000_000))
        elsewhere = fields["elsewhere"]
        apart = {name: str(path) for name, path in dict(fields.get("apart", ())).items()}
        return Record(dict(fields["sha256"]), None if elsewhere is None else str(elsewhere), apart)
    except (OSError, ValueError, KeyError, TypeError):
        return Record()


def write_record(model: Model, record: Record) -> None:
    with written_whole(folder(model) / "installed.json") as temp_path:
        temp_path.write_text(json.dumps({"format": _FORMAT} | asdict(record), indent=1), "utf-8")


def locate(model: Model) -> Path | None:
    """Return what the engine opens, if the model is installed."""
    places = [BUNDLED / model.file, folder(model) / model.file]
    if elsewhere := read_record(model).elsewhere:
        places.append(Path(elsewhere))
    for place in places:
        if all(map(os.path.exists, (place, *companions(model, place.parent)))):
            return model.entry(place)
    return None


def companions(model: Model, holder: Path) -> list[Path]:
    """The paths of the other files, for a main file in the folder `holder`. A missing one is expected there."""
    found = []
    for name in model.companions:
        places, record = [holder / name, holder.absolute().parent / MHR_FOLDER / name], read_record(model)
        if name in record.apart and Path(record.elsewhere or "").parent == holder:
            places.insert(1, Path(record.apart[name]))
        found.append(next(filter(os.path.exists, places), places[0]))
    return found


def is_bundled(model: Model) -> bool:
    return (BUNDLED / model.file).exists()


def state(model: Model) -> str:
    if path := locate(model):
        holder = path if model.companions else path.parent
        return {BUNDLED: IN_ZIP, folder(model): "installed"}.get(holder, "your own copy")
    return PARTIAL if partial_bytes(model) else ABSENT


def partial_bytes(model: Model) -> int:
    """How much of an unfinished download is waiting to be resumed."""
    try:
        return sum(path.stat().st_size for path in downloads_folder(model).rglob("*") if path.is_file())
    except OSError:
        return 0


def downloads_folder(model: Model) -> Path:
    return folder(model) / "downloading"


def free_bytes() -> int:
    """On the disk that holds the store, or would hold it. A disk that is unplugged has none."""
    place = home().absolute()
    try:
        return shutil.disk_usage(next(filter(os.path.exists, (place, *place.parents)), place)).free
    except OSError:
        return 0


def remove(model: Model) -> None:
    """Delete the model's folder in the store. A copy of the user's own is only forgotten."""
    if not os.path.exists(folder(model)):
        reason = "comes with Kinemime, and cannot be removed" if is_bundled(model) else "is not installed"
        raise KinemimeError(f"The model {model.name} {reason}.")
    with claimed(model) as is_ours:
        if not is_ours:
            raise KinemimeError(f"Another program is installing or removing {model.name}. Wait for it, or cancel it.")
        try:
            if folder(model).is_symlink():  # It points to the user's own copy.
                folder(model).unlink()
            elif folder(model).exists():
                shutil.rmtree(folder(model))
        except OSError as error:
            raise KinemimeError(
                f"Cannot remove {folder(model)}: {error.strerror}. Close other programs that use the model."
            ) from error


def best_motion_model() -> Model:
    """Kimodo needs its encoder too. A research-only model is never chosen by default."""
    if any(map(locate, LLAMA_ENCODERS)):
        return next((m for m in MOTION_MODELS if m.licence.commercial and locate(m)), STARTER)
    return STARTER


def best_photo_model() -> Model:
    return next(filter(locate, PHOTO_MODELS), DRAFT)


def stamp(path: Path, pattern: str = "*") -> Hashable:
    """A cache key that changes when a model is replaced. Of a folder, only the files that match `pattern` count."""
    try:
        files = sorted(path.glob(pattern)) if path.is_dir() else [path]
        return tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    except OSError:
        return ()  # The loader will name the cause.


def memory_bytes() -> int | None:
    """The machine's memory, where the system tells."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own length comes first, then the physical total.
        return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else None
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def fitting_encoder() -> Model:
    """The encoder to offer: the best that fits the disk beside Kimodo, and that the system can keep in its cache.

    Any of them runs in 1 GB of memory, but one that is not cached is read from the disk again for each prompt. Only a
    full disk is a reason to go below Q4_K_M: the next is hardly smaller, and drifts twice as far.
    """
    small, has_kimodo = MODELS["llama-q4_k_m"], any(model.needs_llama and locate(model) for model in MOTION_MODELS)
    disk = free_bytes() - (0 if has_kimodo else RECOMMENDED.size)
    cache = max((memory_bytes() or math.inf) - _MEMORY_FOR_THE_REST, small.size)
    return next((model for model in LLAMA_ENCODERS if model.size <= min(disk + partial_bytes(model), cache)), small)
