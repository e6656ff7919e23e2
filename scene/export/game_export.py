"""Exports a character of the open file. The second Blender works on a copy, so nothing here changes."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action, Object

from ...errors import KinemimeError
from ..actions.slots import TAKE_KEY, channel_bags
from ..headless import client
from ..takes import take_list
from . import game_engines

TICK = "kinemime_export"  # The property of actions that the panel's list shows.


def export(
    armature: Object,
    path: Path,
    engine: str | None = None,
    takes: Sequence[Action | str] | None = None,
    in_place: bool = False,
    fps: float | None = None,
    animation_only: bool = False,
) -> dict[str, Any]:
    """Write the takes, or else the action that is playing, as GLB or FBX. With no engine, the rig stays as it is."""
    from ..actions import writer
    from ..files.output import Output
    from ..rigs import armatures, lookup

    game_engines.check(engine, path)
    if in_place and not engine:
        raise KinemimeError("In Place needs an engine's preset. Choose one, or switch the take itself to In Place.")
    (lookup.check if engine else armatures.read)(armature)
    chosen = _chosen(armature, takes)
    Output(path, engine=engine, fps=fps).check_paths()
    with game_engines.written_together(path, engine) as temp_path, _kept(chosen), saved_copy() as source:
        names = {"name": armature.name_full, "takes": [take.name_full for take in chosen]}
        options: dict[str, Any] = {"temp_path": temp_path, "output": path, "engine": engine, "in_place": in_place}
        options |= {"fps": fps, "animation_only": animation_only, "layered": takes is None and _is_layered(armature)}
        report = client.call("scene.headless.tasks:export", path, source=source, **names, **options)
    warnings = [warning for take in chosen for warning in writer.origin(take).warnings()]
    return {"output": str(path), **report, "warnings": list(dict.fromkeys(warnings + report["warnings"]))}


@contextmanager
def saved_copy() -> Iterator[Path]:
    """The open file as it is now, for the second Blender."""
    from ..files.importing import cause
    from .textures import save_painted

    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        copy = Path(folder, "copy.blend")
        try:
            bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, compress=False)
        except RuntimeError as error:
            if not copy.is_file():  # A missing texture that it cannot pack is an error too, but the file is saved.
                raise KinemimeError(f"Blender cannot save the copy that is exported: {cause(error)}.") from error
        save_painted(copy)
        yield copy


def plays(armature: Object, action: Action) -> bool:
    """Whether the action moves the armature's bones. Panels call this, so it checks only one curve."""
    curves = (curve for bag in channel_bags(action) for curve in bag.fcurves)
    first = next((curve for curve in curves if curve.data_path.startswith("pose.bones[")), None)
    with suppress(ValueError):
        fits = first is not None and armature.path_resolve(first.data_path) is not None
        return fits and (TAKE_KEY not in action or take_list.fits(action, armature))
    return False


def ticked(armature: Object) -> list[Action]:
    return [action for action in bpy.data.actions if getattr(action, TICK) and plays(armature, action)]


def _is_layered(armature: Object) -> bool:
    """Whether the assigned action plays over NLA tracks."""
    if not (animation := armature.animation_data):
        return False
    tracks = [track for track in animation.nla_tracks if track.is_solo or (track.strips and not track.mute)]
    return bool(animation.use_nla and tracks and not animation.use_tweak_mode and not any(t.is_solo for t in tracks))


def _chosen(armature: Object, takes: Sequence[Action | str] | None) -> list[Action]:
    if takes is None and armature.animation_data and armature.animation_data.action:
        return [armature.animation_data.action]
    if takes is None and not take_list.listed(armature):
        return []  # It has no animation yet, so it is written in its pose.
    if not takes:
        raise KinemimeError(f'There is no take of "{armature.name}" to export. Choose one, or assign an action.')
    found = []
    for take in [takes] if isinstance(takes, str | Action) else takes:
        action = bpy.data.actions.get(take) if isinstance(take, str) else take
        if action is None:
            raise KinemimeError(f'The file has no action named "{take}". Check the name in the list of takes.')
        if not plays(armature, action):
            raise KinemimeError(f'"{action.name}" does not move the bones of "{armature.name}". Leave it out.')
        found.append(action)
    return list(dict.fromkeys(found))


@contextmanager
def _kept(takes: list[Action]) -> Iterator[None]:
    """Blender does not save an action that nothing uses."""
    unused = [take for take in takes if not take.users]
    for take in unused:
        take.use_fake_user = True
    try:
        yield
    finally:
        for take in unused:
            take.use_fake_user = False
