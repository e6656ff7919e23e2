"""Opens a character's file in place of the open one. Only `headless` may do that."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
from bpy.types import Object, Scene

from ...errors import KinemimeError, refusal
from ...retarget.roles.bone_map import BoneMap
from ..rigs import armatures
from . import empties, gltf_files, gltf_repairs, links, loose_joints, pick_armature, vrm

_ADD_ONS = {".fbx": "io_scene_fbx"} | dict.fromkeys(gltf_files.ENDINGS, "io_scene_gltf2")


def enable_add_on(path: Path) -> None:
    """Enable the add-on that reads and writes such files, if they need one."""
    name = _ADD_ONS.get(path.suffix.lower())
    if name and not addon_utils.check(name)[1] and not addon_utils.enable(name, default_set=True):
        raise KinemimeError(
            f"{path} needs Blender's add-on {name}, which cannot be enabled. Reinstall Blender, or use a .blend file."
        )


def cause(error: RuntimeError) -> str:
    """The last line of an operator's error, which may be a whole traceback."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").rstrip(". ")


@contextmanager
def writing(output: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise KinemimeError(f"Blender cannot write {output}: {cause(error)}.") from error


@contextmanager
def naming(file: str) -> Iterator[None]:
    try:
        yield
    except KinemimeError as error:
        raise refusal("{}: {}", file, error.problem) from error


def set_rate(scene: Scene, fps: float) -> None:
    scene.render.fps = max(round(fps), 1)
    scene.render.fps_base = scene.render.fps / fps


def start_empty(fps: float) -> Scene:
    bpy.ops.wm.read_homefile(use_empty=True)
    set_rate(bpy.context.scene, fps)
    return bpy.context.scene


def open_armature(
    path: Path, fps: float = 30.0, name: str | None = None, bone_map: BoneMap | None = None, *, is_source: bool = False
) -> Object:
    """Open the file, and return the armature of that name, or else its one humanoid, or the one that the map fits."""
    open_file(path, fps, is_source=is_source)
    may_lack_bones = is_source and path.suffix.lower() not in gltf_files.ENDINGS
    if may_lack_bones and empties.skeletons() and not pick_armature.has_moving_humanoid(path):
        _rig_empties(path, fps)
    return bring_forward(pick_armature.choose(path, name, bone_map, is_source=is_source))


def has_armature(path: str, name: str) -> bool:
    open_file(Path(path))
    return pick_armature.named(name) is not None


def note_links(path: str) -> None:
    """For a caller that only wants to hear, through `inputs`, what the file links to."""
    open_file(Path(path), animated=False)


def open_file(path: Path, fps: float = 30.0, *, is_source: bool = False, animated: bool = True) -> None:
    """The file's scripts do not run. `fps` is for glTF, which has no frame rate."""
    ending = path.suffix.lower()
    try:
        if ending == ".blend":
            bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), use_scripts=False)
        else:
            start_empty(fps)
            enable_add_on(path)
            if ending == ".fbx":
                bpy.ops.import_scene.fbx(filepath=str(path.absolute()), anim_offset=0, use_anim=animated)
            elif ending in (".obj", ".stl", ".ply"):
                getattr(bpy.ops.wm, f"{ending[1:]}_import")(filepath=str(path.absolute()))
                links.find_textures(path)
            else:
                _import_gltf(path, is_source)
    except RuntimeError as error:
        raise KinemimeError(f"Blender cannot read {path}: {cause(error)}. Copy or export it again.") from error
    links.note_opened(path)
    _leave_edit_mode()


def _import_gltf(path: Path, is_source: bool) -> None:
    with gltf_files.reading(path):
        document, chunks = gltf_files.split(path.read_bytes())
        is_changed = vrm.mark(document)
        if is_source and not (is_changed and document.get("skins")):
            is_changed |= loose_joints.add_skins(document)
    with gltf_files.changed_copy(path, document, chunks) if is_changed else nullcontext(path) as file:
        bpy.ops.import_scene.gltf(filepath=str(file.absolute()), disable_bone_shape=True)
    if gltf_repairs.raise_sunken_roots(document):
        start_empty(armatures.frame_rate())
        with gltf_files.changed_copy(path, document, chunks) as file:
            bpy.ops.import_scene.gltf(filepath=str(file), disable_bone_shape=True)
    gltf_repairs.restore_bone_lengths(document)
    vrm.settle(document)


def _rig_empties(path: Path, fps: float) -> None:
    """Their rest pose is the file's without its animation. A .blend file has none, so its present pose is used."""
    open_file(path, fps, animated=False)
    rest = empties.present_pose()
    open_file(path, fps)
    for tree in empties.skeletons():
        empties.add_armature(tree, rest)


def _leave_edit_mode() -> None:
    if bpy.context.mode not in ("OBJECT", "POSE"):
        bpy.ops.object.mode_set(mode="OBJECT")


def bring_forward(armature: Object) -> Object:
    """Make the armature's scene the current one, and leave Edit Mode."""
    if not armature.users_scene:
        bpy.context.scene.collection.objects.link(armature)
    elif bpy.context.scene not in armature.users_scene:
        bpy.context.window.scene = armature.users_scene[0]
    _leave_edit_mode()
    bpy.context.view_layer.update()
    return armature
