"""Run by test_zip.py, in a Python that has only bpy: install the zips that are named, use Kinemime, and remove it."""

import importlib.util
import json
import os
import sys
import time
import traceback
from pathlib import Path

import bpy

NAME = "bl_ext.user_default.kinemime"


def travel(armature):
    places = []
    for frame in armature.animation_data.action.frame_range:
        bpy.context.scene.frame_set(round(frame))
        places.append(armature.matrix_world @ armature.pose.bones["Hips"].head)
    return (places[1] - places[0])[:]


def backend(armature):
    return json.loads(armature.animation_data.action["kinemime_take"])["origin"]["settings"]["backend"]


def use(*archives):
    facts = {"blender": bpy.app.version_string, "had_scipy": importlib.util.find_spec("scipy") is not None}
    bpy.ops.wm.read_homefile(use_empty=True)
    before = set(sys.modules)
    for archive in archives:
        bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    facts["enabled"] = NAME in bpy.context.preferences.addons
    loaded = sys.modules.keys() - before - {f"{NAME}.motion.names"}  # That one needs no numpy.
    heavy = ("numpy", "scipy", f"{NAME}.jobs", f"{NAME}.bodies", f"{NAME}.motion.")
    facts["loaded_on_enabling"] = sorted(name for name in loaded if name.startswith(heavy))

    sys.modules[NAME].unregister()  # Blender's own disabling and enabling would also unpack the wheels again.
    for name in [name for name in sys.modules if name.startswith(NAME)]:
        del sys.modules[name]
    started = time.perf_counter()
    module = importlib.import_module(NAME)
    module.register()
    module.__addon_enabled__ = True
    facts["seconds_to_enable"] = time.perf_counter() - started  # Reported, not tested.

    bpy.ops.kinemime.generate(prompt="a person stands still", seconds=1, steps=2, device="gpu", precision="exact")
    rig = bpy.context.object
    facts["gpu_backend"] = backend(rig)
    bpy.ops.kinemime.generate(prompt="a person walks forward", seconds=3, seed=1, device="cpu")
    facts["travel"], facts["takes"] = travel(rig), len(bpy.data.actions)
    facts["backend"] = backend(rig)

    command = sys.modules[f"{NAME}.addon"]._command  # The module cannot dispatch --command itself.
    quick = ["generate", "a person waves", "--frames", "6", "--steps", "2"]
    facts["statuses"] = [command([*quick, "-o", "wave.glb"]), command([*quick, "--device", "numpy", "-o", "wave.gif"])]
    phone = Path(__file__).parents[1] / "data" / "portrait.heic"
    facts["heic"] = importlib.import_module(f"{NAME}.bodies.capture.picture").read(phone).pixels.shape
    facts["statuses"].append(command(["photo", str(phone), "--box", "20", "10", "220", "310", "-o", "phone.npz"]))
    bpy.ops.kinemime.photo(filepath="wave.gif", rig="", model="draft", box=(80, 10, 320, 390))
    (camera,) = bpy.data.cameras
    facts["body"], facts["photo"] = bpy.context.object.name, camera.background_images[0].image.size[:]
    facts["statuses"].append(command(["photo", "wave.gif", "--box", "80", "10", "320", "390", "-o", "body.blend"]))
    prompts = Path(module.__file__).with_name("examples") / "prompts.txt"
    facts["batch"] = command(["batch", str(prompts), "-o", "baked", "--format", "bvh", *quick[2:], "--workers", "2"])
    facts["scipy"] = importlib.import_module("scipy").__version__

    repository = next(each for each in bpy.context.preferences.extensions.repos if each.module == "user_default")
    bpy.ops.preferences.addon_disable(module=NAME)
    bpy.ops.extensions.package_uninstall(repo_directory=repository.directory, pkg_id="kinemime")
    facts["left"] = [
        *(name for name in dir(bpy.types) if name.startswith("KINEMIME")),
        *(name for name in dir(bpy.types.Scene) + dir(bpy.types.Camera) if name.startswith("kinemime")),
        *map(str, Path(os.environ["BLENDER_USER_RESOURCES"]).rglob("kinemime*")),
    ]
    facts["travel_without_kinemime"] = travel(rig)
    return facts


try:
    Path("facts.json").write_text(json.dumps(use(*sys.argv[1:])))
except BaseException:
    traceback.print_exc()
sys.stderr.flush()
os._exit(0)
