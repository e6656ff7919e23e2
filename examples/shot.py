"""A 15 s shot with no key set by hand: up three steps, onto a chair, a cup, and a look at a friend.

Open this in Blender's Text Editor, and press Run Script. It works in a new scene.
"""

import bpy
from bpy.types import Object

try:
    from bl_ext.user_default import kinemime
except ImportError:  # Installed as a Python package.
    import kinemime

Triple = tuple[float, float, float]

bpy.ops.scene.new()
scene = bpy.context.scene
scene.render.fps, scene.frame_end = 30, 450


def block(name: str, size: Triple, place: Triple, parent: Object | None = None) -> Object:
    """A box that stands on `place`."""
    x, y, z = place
    bpy.ops.mesh.primitive_cube_add(size=1, scale=size, location=(x, y, z + size[2] / 2))
    box = bpy.context.object
    box.name = name
    if parent:
        box.parent, box.matrix_parent_inverse = parent, parent.matrix_world.inverted()
    return box


# The set. An object brings its children along, so the steps belong to the floor.
TOP = 0.48
floor = block("Floor", (2.8, 5.4, 0.1), (0.3, -2.1, -0.1))
for step in range(3):
    depth = 3.6 - 0.3 * step
    block("Step", (2.8, depth, TOP / 3), (0.3, depth / 2 - 4.8, step * TOP / 3), floor)
chair = block("Chair", (0.44, 0.46, 0.04), (1, -3.3, TOP + 0.41))
block("Back", (0.04, 0.46, 0.9), (1.24, -3.3, TOP), chair)
for y in (-3.51, -3.09):
    block("Leg", (0.04, 0.04, 0.41), (0.8, y, TOP), chair)
table = block("Table", (0.5, 0.5, 0.04), (0.75, -2.68, TOP + 0.66))
block("Leg", (0.08, 0.08, 0.66), (0.75, -2.68, TOP), table)
bpy.ops.mesh.primitive_cylinder_add(radius=0.035, depth=0.11, location=(0.68, -2.8, TOP + 0.755))
cup = bpy.context.object
cup.name = "Cup"

# The cast.
hero = kinemime.body(seed=3, sex="female", detail="low")
friend = kinemime.body(seed=8, sex="male", detail="low")
friend.location, friend.rotation_euler.z = (0.1, -4.45, TOP), 3.0

# The takes. A range counts the take's frames from 0.
take = kinemime.generate(
    ["a person walks forward", "a person sits down"],
    seconds=[7, 8],
    seed=1,
    rig=hero,
    ground=floor.name,
    seat=chair.name,
    pick_up=cup.name,
    pick_up_range=(290, 290),
    look_at=friend.name,
    look_at_range=(350, 449),
)
kinemime.animate(hero, take)

prompts = ["a person stands still", "a person stands still", "a person waves hello"]
kinemime.animate(friend, kinemime.generate(prompts, seconds=[6, 5, 4], seed=1, rig=friend, look_at=hero.name))
