"""Unity's import settings for an FBX file: Loop Time for each clip, and the root node. An FBX cannot hold them."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...files import read_bytes

_MOST = 100_000_000  # Bytes.
# Unity keeps the user data when it rewrites the file. It gives every setting that is missing here its default.
_OURS = re.compile(r"(?m)^  userData: kinemime$")
_SETTINGS = """\
fileFormatVersion: 2
guid: {guid}
ModelImporter:
  serializedVersion: 19301
  materials:
    materialImportMode: 1
    materialLocation: 1
  animations:
    clipAnimations:
{clips}\
  meshes:
    globalScale: 1
    useFileUnits: 1
    useFileScale: 1
    preserveHierarchy: 1
  importAnimation: 1
  humanDescription:
    serializedVersion: 3
    human: []
    skeleton: []
    globalScale: 1
    rootMotionBoneName: {root}
  animationType: 2
  avatarSetup: 1
  userData: kinemime
"""
_CLIP = """\
    - serializedVersion: 16
      name: {name}
      takeName: {name}
      firstFrame: 0
      lastFrame: {last}
      loopTime: {loop:d}
      loopBlend: 0
      loopBlendOrientation: 0
      loopBlendPositionY: 1
      loopBlendPositionXZ: 0
      keepOriginalOrientation: 1
      keepOriginalPositionY: 1
      keepOriginalPositionXZ: 1
      maskType: 3
"""
_ESCAPE = re.compile(r"\\(x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|U000[\dA-Fa-f]{5})")
_ENTRY = re.compile(r"    - .*\n(?:      .*\n)*")
_ENTRIES = re.compile(rf"(?m)^    clipAnimations:.*\n(?:{_ENTRY.pattern})*")


class UnityClip(NamedTuple):
    name: str
    last: int  # Its last frame, counted from 0.
    loop: bool

    @classmethod
    def of(cls, listed: Mapping[str, Any]) -> "UnityClip":
        return cls(str(listed["name"]), int(listed["frames"]) - 1, bool(listed["loop"]))


def file_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.meta")


def write(
    temp_path: Path, output: Path, root: str, clips: Sequence[UnityClip], earlier: Sequence[UnityClip]
) -> list[str]:
    """Put the settings beside `temp_path`, unless those beside the output are to stay. Return warnings."""
    if not (meta := file_of(output)).exists():
        guid = uuid.uuid5(uuid.NAMESPACE_URL, output.absolute().as_uri()).hex  # References survive a clean export.
        text = _SETTINGS.format(guid=guid, clips="".join(map(_entry, clips)), root=_quoted(root))
        file_of(temp_path).write_bytes(text.encode())
        return []
    old = read_bytes(meta, _MOST).decode("utf-8", "surrogateescape").replace("\r\n", "\n")
    found = _ENTRIES.search(old)
    entries = _ENTRY.findall(found[0]) if found else []
    wanted = _updated(entries, clips, earlier)
    if wanted == entries:
        return []
    if found and _OURS.search(old):
        text = f"{old[: found.start()]}    clipAnimations:\n{''.join(wanted)}{old[found.end() :]}"
        file_of(temp_path).write_bytes(text.encode("utf-8", "surrogateescape"))
        return []
    if not entries and not any(clip.loop for clip in clips):  # Unity then makes a clip of each take.
        return []
    return [
        f"{meta.name} holds your own import settings, so it is kept. In Unity, check the clips' lengths and Loop Time "
        "in the model's Animation tab."
    ]


def _updated(entries: list[str], clips: Sequence[UnityClip], earlier: Sequence[UnityClip]) -> list[str]:
    """Unity imports only the clips that are set up. They follow the takes, but what the user has changed stays."""
    now, before = ({clip.name: clip for clip in each} for each in (clips, earlier))
    kept = []
    for entry in entries:
        if (name := _value(entry, "takeName")) in now:
            new, old = now[name], before.get(name)
            is_whole = _value(entry, "lastFrame") == str(old.last) if old else _value(entry, "name") == name
            sized = _with(entry, "lastFrame", new.last) if is_whole else entry
            kept.append(sized if old and old.loop == new.loop else _with(sized, "loopTime", int(new.loop)))
    known = {_value(entry, "takeName") for entry in kept} | (before.keys() if kept else set())
    return kept + [_entry(clip) for clip in clips if clip.name not in known]


def _entry(clip: UnityClip) -> str:
    return _CLIP.format(name=_quoted(clip.name), last=clip.last, loop=clip.loop)


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z][\w-]*", text, re.ASCII) else json.dumps(text, ensure_ascii=False)


def _value(entry: str, key: str) -> str:
    """Unity writes letters beyond ASCII as escapes."""
    found = re.search(rf"(?m)^      {key}: (.*)", entry)
    text = found[1].strip("\"'") if found else ""
    return _ESCAPE.sub(lambda escape: chr(int(escape[1][1:], 16)), text)


def _with(entry: str, key: str, value: int) -> str:
    return re.sub(rf"(?m)^(      {key}:) .*", rf"\1 {value}", entry)
