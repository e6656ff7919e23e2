"""The small SAM 3D Body of the references, which has MHR's real skeleton and 901 of its vertices."""

from kinemime.tools import synthetic


def tiny_reference(shared, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for part in ("backbone", "branch", "mhr"):
        inventory = synthetic.read_inventory(shared / "reference" / "body" / f"tiny-{part}.json")
        synthetic.write(inventory, folder / f"{part}.gguf")
    return folder
