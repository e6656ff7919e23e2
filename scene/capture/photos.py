"""Puts what a photo gave into the scene: bodies, or a take on the user's character, and the camera."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene
from mathutils import Matrix

from ...bodies.person import FLIP, Body, Camera, Pixel
from ...errors import KinemimeError
from ...motion.rotations import Array, unit
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from ..actions import fcurves, writer
from ..properties.photo import VERSION, record
from ..rigs import armatures
from ..rigs.mannequin import TO_BLENDER
from ..rigs.spaces import CharacterSpace
from ..takes import add, take_list
from . import body_rigs, cameras, hand_posing, views
from .backdrops import Backdrop

_PARTS = {"upper_arm": "shoulder", "forearm": "elbow", "hand": "wrist", "thigh": "hip", "shin": "knee", "foot": "ankle"}
_POINTS = {f"{side}.{role}": f"{side}_{point}" for role, point in _PARTS.items() for side in ("left", "right")}
_SOLVED_ANEW = 0.03  # How far a bone's matrix may differ between two solves of one photo.


@dataclass(frozen=True)
class SolvedPhoto:
    """What a person remembers. Pixels are the upright photo's, and the camera is in the world of the body's clip."""

    box: list[float]
    points: dict[str, Pixel]
    moved: dict[str, Pixel]
    focal: float
    axes: list[list[float]]
    position: list[float]
    mesh: str = "mannequin"  # Older files have no other.
    height: float | None = None  # If the user gave it.

    @classmethod
    def of(cls, person: Any) -> "SolvedPhoto":
        try:
            return cls(**json.loads(person.solved))
        except (TypeError, ValueError) as error:
            raise KinemimeError("This Kinemime cannot read what the photo's camera holds. Drop it again.") from error

    def camera(self, size: Sequence[int]) -> Camera:
        return Camera((size[0], size[1]), self.focal, np.array(self.axes), np.array(self.position))


def build(
    scene: Scene,
    bodies: Sequence[Body],
    backdrop: Backdrop,
    model: str,
    *,
    level: bool = True,
    onto: Object | None = None,
    bone_map: BoneMap | None = None,
) -> tuple[Object, list[str]]:
    """Return the camera, and warnings. The first body stands at the cursor; `onto` takes its pose instead."""
    first, view = bodies[0], bodies[0].camera
    title = backdrop.title(first.clip.origin)
    # Before anything else, since this can be refused.
    take = add.add(onto, _on_the_spot(first).clip, bone_map=bone_map, name=title) if onto else None
    camera = new_camera(scene, first, backdrop, model, level)
    kept, collection = record(camera), camera.users_collection[0]
    if onto and take:
        person = kept.people.add()
        person.armature, person.take = onto, str(fcurves.fingerprint(take.action))
        _remember(person, first, {})
        _line_up(camera, onto, first, {}, bone_map)
        person.posed = hand_posing.to_text(onto)
        return camera, list(take.report.warnings)
    world = _shift([*scene.cursor.location.xy, 0]) @ _shift(-_in_scene(scene, foot(first)))
    camera.matrix_world = Matrix((world @ cameras.matrix(scene, view)).tolist())
    for number, body in enumerate(bodies, 1):
        name = f"{title} {number}" if len(bodies) > 1 else title
        _add_body(scene, collection, kept.people.add(), body, name, world)
    return camera, []


def new_camera(scene: Scene, body: Body, backdrop: Backdrop, model: str, level: bool) -> Object:
    """The body's camera, with its record, in a new collection. It is not yet in its place."""
    title = backdrop.title(body.clip.origin)
    collection = bpy.data.collections.new(title)
    scene.collection.children.link(collection)
    camera = cameras.new(scene, f"{title} Camera", body.camera, backdrop)
    collection.objects.link(camera)
    kept = camera.data.kinemime_photo
    kept.format_version, kept.title, kept.size, kept.level = VERSION, title, body.camera.size, level
    kept.model, kept.licence = model, body.clip.origin.licence
    kept.image = None if backdrop.footage else camera.data.background_images[0].image
    scene.kinemime_photo.camera, scene.kinemime_photo.format_version = camera, VERSION
    views.fit_any_frame(camera)
    return camera


def _add_body(scene: Scene, collection: Collection, person: Any, body: Body, name: str, world: Array) -> None:
    armature, mesh = body_rigs.add(scene, collection, body, name)
    person.armature, person.mesh, person.is_body = armature, mesh, True
    armature.matrix_world = Matrix((world @ _shift(_in_scene(scene, foot(body)))).tolist())
    _remember(person, body, {})
    body_rigs.pose(scene, armature, mesh, _on_the_spot(body))
    person.posed = hand_posing.to_text(armature)


def update(
    scene: Scene, camera: Object, person: Any, bodies: Sequence[Body], moved: Mapping[str, Pixel], joint: str
) -> list[str]:
    """Put a new estimate on a person, wherever that stands now. What was posed by hand stays, but for `joint`'s limb.

    A body of an older file does not remember its pose, so then the second of `bodies` is its last estimate.
    """
    if person.is_body and body_rigs.can_become(person.armature, person.mesh, bodies[0]):
        warnings = _update_body(scene, camera, person, bodies, joint)
    else:
        warnings = _update_take(camera, person, bodies[0], moved, joint)
    _remember(person, bodies[0], moved)
    return warnings


def _update_body(scene: Scene, camera: Object, person: Any, bodies: Sequence[Body], joint: str) -> list[str]:
    """Of several people, the camera stays."""
    armature, is_alone, body, warnings = person.armature, len(record(camera).people) == 1, bodies[0], []
    if action := writer.assigned(armature):
        take_list.assign(armature, None)
        warnings.append(f'The body shows the photo\'s pose again. To play "{action.name}", choose it under Takes.')
    now = hand_posing.shown(armature)
    if len(bodies) > 1:
        body_rigs.pose(scene, armature, person.mesh, _on_the_spot(bodies[1]))
        by_hand = hand_posing.changed(armature, now, hand_posing.shown(armature), joint, _SOLVED_ANEW)
    else:
        by_hand = hand_posing.changed(armature, now, hand_posing.from_text(person.posed)[1], joint)
    if not (body.is_mannequin and is_alone):
        body_rigs.reshape(scene, armature, person.mesh, body)
    body_rigs.pose(scene, armature, person.mesh, _on_the_spot(body))
    person.posed = hand_posing.to_text(armature)
    hand_posing.put_back(armature, by_hand, key=False)
    bpy.context.view_layer.update()
    seen_from = cameras.matrix(scene, _on_the_spot(body).camera)
    if is_alone:
        camera.matrix_world = armature.matrix_world @ Matrix(seen_from.tolist())
    else:
        armature.matrix_world = camera.matrix_world @ Matrix(np.linalg.inv(seen_from).tolist())
    return warnings


def _update_take(camera: Object, person: Any, body: Body, moved: Mapping[str, Pixel], joint: str) -> list[str]:
    armature, kept = person.armature, record(camera)
    before, now = writer.assigned(armature), hand_posing.shown(armature)
    name, solved = hand_posing.from_text(person.posed)
    is_untouched = before and str(fcurves.fingerprint(before)) == person.take
    if is_untouched and not solved:  # In an older file.
        bpy.context.scene.frame_set(bpy.context.scene.frame_current)
        solved = hand_posing.shown(armature)
    shows_photo = is_untouched or (before and before.name == name)
    by_hand = hand_posing.changed(armature, now, solved, joint) if shows_photo else {}

    take = add.add(armature, _on_the_spot(body).clip, name=kept.title)
    if before and is_untouched and before.users == before.use_fake_user:
        bpy.data.actions.remove(before)  # Or each drag would leave a take. One that was changed or is used stays.
        take.action.name = kept.title
    if len(kept.people) == 1:
        _line_up(camera, armature, body, moved, None)
    person.posed = hand_posing.to_text(armature)
    hand_posing.put_back(armature, by_hand, key=True)
    person.take = str(fcurves.fingerprint(take.action))
    return list(take.report.warnings)


def foot(body: Body) -> Array:
    return body.clip.root_positions[0] * [1, 0, 1]


def _on_the_spot(body: Body) -> Body:
    """An armature's origin is under its body, so that generated motion sets off from there."""
    return body.moved(np.eye(3), -foot(body))


def _in_scene(scene: Scene, point: Array) -> Array:
    return TO_BLENDER @ point / scene.unit_settings.scale_length


def _shift(offset: Sequence[float] | Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def _remember(person: Any, body: Body, moved: Mapping[str, Pixel]) -> None:
    view = body.camera
    solved = SolvedPhoto(
        list(body.box), body.points, dict(moved), view.focal, view.axes.tolist(), view.position.tolist()
    )
    mesh, height = "human" if body.is_human else "mannequin", body.clip.origin.settings.get("height")
    person.solved = json.dumps(asdict(replace(solved, mesh=mesh, height=height)), default=float)


def _line_up(
    camera: Object, armature: Object, body: Body, moved: Mapping[str, Pixel], bone_map: BoneMap | None
) -> None:
    """The character has its own size and place, so the camera goes to where its limbs cover the person's best."""
    space, theirs, view = CharacterSpace.of(armature, bone_map), SourceMotion(body.clip).figure.bones, body.camera
    roles = [role for role in _POINTS if role in space.figure.bones and role in theirs]
    pixels = view.project(body.clip.positions[0, [theirs[role] for role in roles]])
    # The mannequin is a compromise with its own proportions, whose error would add to the character's.
    sure = {**body.landmarks, **moved}
    pixels = np.array([sure.get(_POINTS[role], pixel) for role, pixel in zip(roles, pixels, strict=True)])
    shown = ((pixels >= 0) & (pixels <= view.size)).all(1)
    shown |= shown.sum() < 4
    heads = armatures.sample(armature, space.figure.rig, [1], with_object=False)[1][0]
    points = space.to_scene(heads[[space.figure.bones[role] for role in roles]] @ space.figure.to_world)
    rays = unit(np.insert(pixels - np.divide(view.size, 2), 2, view.focal, 1) * FLIP)
    cameras.aim(camera, space.axes @ view.axes, rays[shown], points[shown])
