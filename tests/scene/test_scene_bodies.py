"""SAM 3D Body's results as rigs: real estimates, and the small synthetic model."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime.bodies.capture import gravity
from kinemime.bodies.capture.picture import Picture
from kinemime.bodies.person import Camera
from kinemime.engine.sam3d.loading import load_body_model
from kinemime.engine.sam3d.network import Estimator
from kinemime.jobs.capture.bodies import body
from kinemime.jobs.capture.photo import Posing
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.motion.clip import Origin
from kinemime.motion.rotations import about
from kinemime.progress import finish
from kinemime.scene.capture import photos
from kinemime.scene.capture.backdrops import Backdrop
from mathutils import Quaternion
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial import KDTree
from support.body_models import tiny_reference
from support.photo_scenes import before_camera, joints, limbs, of_kind, reopen, seen, vertices
from support.rig_builders import degrees, humanoid

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")
ops = bpy.ops.kinemime
BOX = (280, 43, 495, 390)


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    """The four real estimates on MHR's full mesh, whose blend shapes are not at hand, and their bodies."""
    lod = np.load(shared / "bodies" / "mhr-lod1.npz")
    mhr = replace(
        load_body_model(tiny_reference(shared, tmp_path_factory.mktemp("sam"))).mhr,
        base=lod["rest_vertices"],
        identity_vectors=np.zeros((45, len(lod["rest_vertices"]), 3), np.float32),
        faces=lod["mesh.faces"],
        uv_faces=np.zeros_like(lod["mesh.faces"]),
        **{f"skin_{name}": lod[f"skin.{name}"] for name in ("vertices", "joints", "weights")},
    )
    estimates = [dict(np.load(shared / "bodies" / "estimates" / f"person-{number}.npz")) for number in range(4)]
    camera = Camera((1920, 890), 2535.266)
    bodies = [body(mhr, each, camera, tuple(each["bbox"].tolist()), Origin("sam3d-body")) for each in estimates]
    return estimates, [body.moved(gravity.levelling(0.2), np.array([1, 1.5, 4])) for body in bodies]


@pytest.fixture(scope="module")
def made(skier, tiny_body_model):
    """The small model's body."""
    return finish(Posing(CaptureRequest(skier, model=tiny_body_model, box=BOX)).run())[0]


def show(bodies):
    scene, backdrop = bpy.context.scene, Backdrop.of(Picture(np.zeros((890, 1920, 3), np.uint8), None, "four.jpg"))
    photos.build(scene, bodies, backdrop, "sam3d-body")
    bpy.context.view_layer.objects.active = of_kind("ARMATURE")[0]
    return of_kind("ARMATURE")[0], of_kind("MESH")[0]


@pytest.mark.parametrize("metres", [1, 0.01])
def test_real_estimates_are_matched_within_a_millimetre_after_reopening(real, tmp_path, metres):
    bpy.context.scene.unit_settings.scale_length = metres
    show(real[1])
    reopen(tmp_path)

    for estimate, armature, mesh in zip(real[0], of_kind("ARMATURE"), of_kind("MESH"), strict=True):
        error = np.linalg.norm(
            before_camera(vertices(mesh)) - estimate["pred_vertices"] - estimate["pred_cam_t"], axis=1
        )
        assert error.max() < 0.001
        knees = seen(joints(armature, ["left.shin", "right.shin"]))
        assert_allclose(knees, estimate["pred_keypoints_2d"][[11, 12]], atol=0.1)
        assert not any(any(bone.location) for bone in armature.pose.bones if bone.parent)


def test_at_rest_it_is_the_plain_mesh_standing_on_the_floor(made):
    rotations = made.clip.rotations.copy()  # The correctives are gone only well away from the photo's pose.
    rotations[:, [made.clip.skeleton.names.index(name) for name in ("l_lowleg", "r_lowleg")]] = about([1, 0, 0], 1.5)
    armature, mesh = show([replace(made, clip=replace(made.clip, rotations=rotations))])

    for bone in armature.pose.bones:
        bone.matrix_basis.identity()

    plain = made.figure.vertices[:, [0, 2, 1]] * [1, -1, 1]
    assert_allclose(vertices(mesh), plain, atol=1e-5)
    assert abs(plain[:, 2].min()) < 1e-6 and mesh.data.uv_layers


@pytest.mark.parametrize(
    ("turned", "shares"),
    [
        ("l_wrist", {"l_lowarm_twist1_proc": 0.2, "l_lowarm_twist4_proc": 0.8, "l_wrist_twist": 1}),
        ("r_uparm", {"r_uparm_twist0_proc": 0, "r_uparm_twist2_proc": 0.5, "r_uparm_twist4_proc": 1}),
    ],
)
def test_twist_bones_share_out_the_users_turn_of_a_limb(made, turned, shares):
    armature, _ = show([made])
    bones = armature.pose.bones
    for bone in bones:
        bone.matrix_basis.identity()
    axis = bones[turned].bone.matrix_local.to_3x3().inverted() @ bones[next(iter(shares))].bone.matrix_local.col[1].xyz

    bones[turned].rotation_quaternion = Quaternion(axis, 1.5)
    bpy.context.view_layer.update()

    turns = [(bones[name].matrix @ bones[name].bone.matrix_local.inverted()).to_quaternion().angle for name in shares]
    assert_allclose(turns, 1.5 * np.array(list(shares.values())), atol=2e-3)


def test_generated_motion_plays_with_no_warning_and_wrings_no_skin(real):
    armature, mesh = show(real[1][:1])
    edges, posed = np.array([edge.vertices for edge in mesh.data.edges]), vertices(mesh)
    rest = np.linalg.norm(np.subtract(*real[1][0].figure.vertices[edges.T]), axis=1)

    ops.generate(prompt="a person waves hello", seconds=2, steps=8, seed=1)

    assert '"warnings": []' in armature.animation_data.action["kinemime_take"]
    for frame in (12, 24, 36):
        bpy.context.scene.frame_set(frame)
        growth = np.linalg.norm(np.subtract(*vertices(mesh)[edges.T]), axis=1) - rest
        assert np.percentile(np.abs(growth), 99) < 0.012 and abs(vertices(mesh)[:, 2].min()) < 0.02
    ops.take_delete()
    assert_allclose(vertices(mesh), posed, atol=1e-4)


def test_its_pose_goes_onto_the_users_character(made):
    hero = humanoid("T").armature(rolls=2)
    show([made])

    ops.photo_pose(body="four", rig=hero.name)

    assert degrees(limbs(hero), limbs(bpy.data.objects["four"])).max() < 6


def test_the_model_is_matched_and_solving_again_keeps_the_users_objects(skier, tiny_body_model):
    def wanted(**more):
        estimate = finish(Posing(CaptureRequest(skier, model=tiny_body_model, box=BOX, **more)).run())[0].estimate
        return estimate["pred_vertices"] + estimate["pred_cam_t"]

    ops.photo(filepath=str(skier), model=str(tiny_body_model), box=BOX)
    (armature,), (mesh,) = of_kind("ARMATURE"), of_kind("MESH")
    assert armature.name == "skier" and np.abs(before_camera(vertices(mesh)) - wanted()).max() < 0.001
    bpy.ops.object.mode_set(mode="POSE")

    ops.photo_solve(joint="left_wrist", pixel=(300, 100))

    clicked = wanted(moved={"left_wrist": (300, 100)})
    assert np.abs(clicked - wanted()).max() > 0.005 and np.abs(before_camera(vertices(mesh)) - clicked).max() < 0.001
    assert of_kind("ARMATURE") == [armature] and bpy.context.mode == "POSE"


def test_a_drag_on_a_large_photo_does_not_run_the_backbone_again(skier, tiny_body_model, tmp_path, monkeypatch):
    Image.open(skier).convert("RGB").resize((2560, 1700)).save(path := tmp_path / "large.jpg")
    ops.photo(filepath=str(path), model=str(tiny_body_model), box=np.multiply(BOX, 4))
    before = vertices(of_kind("MESH")[0])
    monkeypatch.delattr(Estimator, "look")

    ops.photo_solve(joint="left_wrist", pixel=(1200, 400))

    assert np.abs(vertices(of_kind("MESH")[0]) - before).max() > 0.005


@pytest.mark.parametrize("ending", [".glb", ".fbx", ".obj"])
def test_an_export_holds_the_pose_that_the_user_gave_it_in_metres(skier, tiny_body_model, tmp_path, ending):
    bpy.context.scene.unit_settings.scale_length = 0.01
    ops.photo(filepath=str(skier), model=str(tiny_body_model), box=BOX)
    bpy.context.object.pose.bones["l_lowarm"].rotation_quaternion = 0.9, 0.43, 0, 0
    wanted = 0.01 * vertices(of_kind("MESH")[0])

    ops.photo_export(filepath=str(path := tmp_path / f"body{ending}"))

    assert bpy.context.scene.unit_settings.scale_length < 1 and not bpy.data.filepath
    bpy.ops.wm.read_homefile(use_empty=True)
    {".glb": bpy.ops.import_scene.gltf, ".fbx": bpy.ops.import_scene.fbx, ".obj": bpy.ops.wm.obj_import}[ending](
        filepath=str(path)
    )
    mesh = max(of_kind("MESH"), key=lambda item: len(item.data.vertices))
    assert KDTree(wanted).query(vertices(mesh))[0].max() < 0.001
    assert ending == ".obj" or (len(mesh.find_armature().data.bones) == 126 and mesh.data.shape_keys)
