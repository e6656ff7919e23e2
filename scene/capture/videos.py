"""Puts what a video gave into the scene: for each shot a camera, and a take for each person on one floor."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object, Scene

from ...bodies.capture import doubts, shots
from ...bodies.person import Body
from ...motion.names import cut
from ...motion.rotations import Array
from ...motion.splicing import LEVEL
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from ..actions import fcurves, writer
from ..properties.photo import record, shots_of
from ..rigs import armatures, lookup
from ..rigs.mannequin import TO_BLENDER
from ..rigs.spaces import CharacterSpace
from ..takes import add, take_list
from . import body_rigs, cameras, doubt_markers, photos
from .backdrops import Backdrop
from .filmed import Filmed

_MOST_TOLD = 6
_IDENTITY = ("video", "first_frame", "box")  # Of an origin's settings. They tell one person's takes from all others.


@dataclass(frozen=True)
class _ShotFloor:
    """Where a shot's world lies in the scene."""

    axes: Array
    origin: Array
    scale: float  # Units of the scene to a metre.

    @classmethod
    def under(cls, armature: Object, filmed: Filmed, bone_map: BoneMap | None = None) -> "_ShotFloor":
        """As the armature plays it, at its own size."""
        space = CharacterSpace.seen(armature, bone_map)
        size = _size(space, filmed.body)
        return cls(space.axes @ filmed.turn, space.to_scene(space.footing + size * filmed.shift), size / space.metres)

    def place(self, point: Array) -> Array:
        return self.origin + self.scale * self.axes @ point

    def played_by(self, armature: Object, filmed: Filmed, bone_map: BoneMap | None = None) -> Filmed:
        """A character of another size takes other steps, so it is the middle of its way that is put in place."""
        space, middle = CharacterSpace.seen(armature, bone_map), filmed.body.clip.root_positions.mean(0) * LEVEL
        turn = space.axes.T @ self.axes
        goal = (space.to_stage(self.place(middle)) - space.footing) / _size(space, filmed.body)
        return replace(filmed, turn=turn, shift=(goal - turn @ middle) * LEVEL)


def _size(space: CharacterSpace, body: Body) -> float:
    return space.figure.leg_length / SourceMotion(body.clip[:1]).figure.leg_length


def build(
    scene: Scene,
    bodies: Sequence[Body],
    backdrop: Backdrop,
    model: str,
    *,
    level: bool = True,
    cast: Sequence[Object | None] = (),
    bone_map: BoneMap | None = None,
) -> tuple[Object, list[str]]:
    """Return the first shot's camera, and warnings. A person who has no character in the `cast` gets a new body."""
    for character in filter(None, cast):  # Before anything else, since this can be refused.
        lookup.check(character, bone_map)
    every_shot, made, warnings, video = shots.of(bodies), [], list[str](), uuid.uuid4().hex
    for number, people in enumerate(every_shot, 1):
        name = f"{cut(backdrop.name, 30)} shot {number}" if every_shot[1:] else backdrop.name
        behind = replace(backdrop, name=name, first=shots.first_frame(people[0]))
        made.append(camera := photos.new_camera(scene, people[0], behind, model, level))
        record(camera).video, record(camera).shot = video, number
        characters = [*cast, *[None] * len(people)][: len(people)]
        warnings += _add_people(scene, camera, people, characters, bone_map)
    show(scene, made[0])
    return made[0], list(dict.fromkeys(warnings))


def _add_people(
    scene: Scene, camera: Object, people: list[Body], cast: list[Object | None], bone_map: BoneMap | None
) -> list[str]:
    """The first character sets off from where it stands. With none, the first body sets off from the cursor."""
    kept, metres, warnings = record(camera), scene.unit_settings.scale_length, []
    films = [Filmed(body, body, {}, np.eye(3), -photos.foot(body), armatures.frame_rate()) for body in people]
    cursor = np.array([*scene.cursor.location.xy, 0])
    floor = _ShotFloor(TO_BLENDER, cursor + TO_BLENDER @ films[0].shift / metres, 1 / metres)
    if anchor := next(((each, filmed) for each, filmed in zip(cast, films, strict=True) if each), None):
        floor = _ShotFloor.under(*anchor, bone_map)
    view = people[0].camera.moved(TO_BLENDER.T @ floor.axes, TO_BLENDER.T @ floor.origin * metres, floor.scale * metres)
    cameras.place(scene, camera, view, people[0].clip.fps)
    for number, (character, filmed) in enumerate(zip(cast, films, strict=True), 1):
        person = kept.people.add()
        person.name = f"{kept.title} {number}" if people[1:] else kept.title
        if character:
            person.armature = person.character = character
            warnings += new_take(person, floor.played_by(character, filmed, bone_map), bone_map)
            continue
        person.body, person.mesh = body_rigs.add(scene, camera.users_collection[0], filmed.body, person.name)
        person.armature, person.is_body = person.body, True
        person.body.location = floor.place(-filmed.shift)
        bpy.context.view_layer.update()
        warnings += new_take(
            person, replace(filmed, turn=(turn := TO_BLENDER.T @ floor.axes), shift=turn @ filmed.shift)
        )
    return warnings


def new_take(person: Any, filmed: Filmed, bone_map: BoneMap | None = None) -> list[str]:
    take = add.add(person.armature, filmed.clip, bone_map=bone_map, name=person.name)
    person.take = str(fcurves.fingerprint(take.action))
    replace(filmed, fps=armatures.frame_rate()).store(person)
    return list(take.report.warnings)


def recast(scene: Scene, camera: Object, person: Any, armature: Object) -> list[str]:
    """Give the person's motion to a character, in the same place, and hide their body. Or give it back to that."""
    filmed = Filmed.of(person)
    placed = _ShotFloor.under(person.armature, filmed).played_by(armature, filmed)
    person.armature, person.is_body = armature, armature == person.body
    person.character = None if person.is_body else armature
    warnings = new_take(person, placed)
    show(scene, camera)
    return warnings


def take_of(person: Any) -> Action | None:
    """The person's take, or an edit of it: the one that plays, or else the one that was solved last."""
    wanted, armature = Filmed.of(person).body.clip.origin.settings, person.armature
    takes = [
        action
        for action in bpy.data.actions
        if all(writer.origin(action).settings.get(key) == wanted.get(key) for key in _IDENTITY)
        and take_list.fits(action, armature)
    ]
    if (playing := writer.assigned(armature)) in takes:
        return playing
    return min(takes, key=lambda action: str(fcurves.fingerprint(action)) != person.take, default=None)


def show(scene: Scene, camera: Object) -> None:
    """Play this shot: its bodies alone are visible, its characters have its takes, and its doubts are marked."""
    scene.kinemime_photo.camera = camera
    for each in shots_of(scene, camera):
        for person in record(each).people:
            is_hidden = each != camera or not person.is_body
            for item in filter(None, (person.body, person.mesh)):
                item.hide_render = is_hidden
                if item.name in bpy.context.view_layer.objects:
                    item.hide_set(is_hidden)
    for person in (each for each in record(camera).people if each.armature and not each.is_body):
        if (take := take_of(person)) and take != writer.assigned(person.armature):
            take_list.assign(person.armature, take)
    doubt_markers.refresh(scene)


def warnings_of(scene: Scene, camera: Object) -> list[str]:
    """Of the lost and doubtful frames, by their numbers on the timeline. For several takes they must be brief."""
    every_shot, said = [record(each) for each in shots_of(scene, camera)], []
    for kept in every_shot:
        for number, filmed in enumerate(map(Filmed.of, kept.people), 1):
            origin, who = filmed.body.clip.origin, shots.who(number, len(kept.people))
            if len(every_shot) == len(kept.people) == 1:
                return doubts.told(origin, who, filmed.scene_frame)
            if summary := doubts.summary(origin, filmed.scene_frame):
                names = [f"Shot {kept.shot}"] * (len(every_shot) > 1) + [who] * (len(kept.people) > 1)
                said.append(f"{', '.join(names)}: {summary}.")
    more = len(said) - _MOST_TOLD
    return said[:_MOST_TOLD] + [f"The timeline's markers show the doubtful frames of {more} more takes."] * (more > 0)
