"""Records a request in a clip's origin, and rebuilds the request from that record."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...edits.settings import Edits
from ...engine.devices import Compute
from ...engine.sampling import Guidance
from ...motion.clip import Clip, Origin
from ...motion.constraints import Constraint, from_entries, to_entries
from ...motion.skeleton import built_in
from ...options import GENERATE
from .request import Request
from .retake import Retake
from .split_prompts import Beat

_OWN_FORM = ("seed", "seconds", "frames", "guidance", "range")
# Every other option that a request holds as plain words or numbers is recorded as it is.
_PLAIN = [
    each.keyword
    for each in GENERATE.values()
    if each.kind not in ("input", "model") and each.name not in _OWN_FORM and each.keyword in Request.__annotations__
] + ["start", "heading", "leg_length"]
BULKY = ("constraint_entries", "earlier", "lengths", "edits", "on_rig", "travel")  # Settings that no report shows.


def record(
    request: Request, beats: Sequence[Beat], constraints: Sequence[Constraint], retake: Retake | None
) -> dict[str, Any]:
    """The settings of an origin. "earlier" lists the origins of the clips that this one was made from, oldest first."""
    settings = {name: value for name in _PLAIN if (value := _plain(getattr(request, name))) not in (None, [])}
    settings = dict.fromkeys(("seeds", "start", "heading")) | settings
    settings |= {
        "frames": [beat.frames for beat in beats],
        "beats": [beat.prompt for beat in beats],
        "lengths": {"frames": _plain(request.frames), "seconds": _plain(request.seconds)},
        "guidance": [request.guidance.text, request.guidance.constraints],
        "constraints": request.constraints.name if isinstance(request.constraints, Path) else None,
        "constraint_entries": to_entries(constraints),
    }
    if request.above_floor:
        settings["above_floor"] = True
    if request.edits:
        settings["edits"] = request.edits.entry()
    if retake and (kept := request.redo or request.after):
        before: dict[str, Any] = asdict(kept.origin) | {"prompts": list(kept.origin.prompts)}
        settings["redo" if request.redo else "after"] = list(map(int, request.range or (retake.first, retake.last)))
        settings["earlier"] = [*before["settings"].pop("earlier", []), before]
    return settings


def recorded_request(origin: Origin, kept: Clip | None) -> Request:
    settings = origin.settings
    entries = settings["constraint_entries"]
    joints = {len(entry["local_joints_rot"][0]) for entry in entries if "local_joints_rot" in entry}
    skeleton = next((each for each in map(built_in, ("g1", "smplx")) if len(each) in joints), built_in("soma30"))
    return Request(
        prompts=origin.prompts,
        model=origin.model,
        encoder=settings["encoder"],
        seed=origin.seed or 0,
        guidance=Guidance(*settings["guidance"]),
        constraints=from_entries(entries, skeleton, "The take"),
        redo=kept if "redo" in settings else None,
        range=tuple(settings["redo"]) if "redo" in settings else None,
        after=kept if "after" in settings else None,
        compute=Compute(precision=settings["precision"]),
        edits=Edits.from_entry(settings.get("edits")),
        cuts=_cuts(origin),
        above_floor=bool(settings.get("above_floor")),
        **settings["lengths"],
        **{name: settings[name] for name in _PLAIN if name in settings},
    )


def _cuts(origin: Origin) -> dict[str, list[str]]:
    """How the prompts were cut, read from the beats, so that a change to the rules does not change the take."""
    prompts, beats = origin.prompts, list(map(str, origin.settings["beats"]))
    if len(prompts) == 1 and "earlier" not in origin.settings:
        return {prompts[0]: beats}
    return {prompt: [prompt] for prompt in prompts if beats.count(prompt) >= prompts.count(prompt)}


def prompt_at(clip: Clip, frame: float, encoder: str) -> str:
    """The prompt that made a frame, if this encoder read it; else nothing."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # Not generated, or by another program.
        earlier = [each["settings"] for each in clip.origin.settings.get("earlier", [])]
        for settings in (clip.origin.settings, *reversed(earlier)):
            first, last = settings.get("redo") or settings.get("after") or (0, clip.frames - 1)
            if first <= frame <= last:
                lengths = settings["frames"]
                left = (frame - first) * (sum(lengths) / (last + 1 - first) if "earlier" in settings else 30 / clip.fps)
                begun = [prompt for n, prompt in enumerate(settings["beats"]) if sum(lengths[:n]) <= left]
                return str(begun[-1]) if settings["encoder"] == encoder else ""
    return ""


def _plain(value: Any) -> Any:
    """The value as it will be read back from JSON."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value
