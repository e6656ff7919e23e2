"""What benchmark_live.py does in Blender's window: a human follows the camera."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

_SECONDS, _PAUSE = 6, 0.002
_IDLE = 0.005  # Seconds that Blender sleeps in a loop. With simulated events it does not, and would fill a core.


def steps(window: Any) -> Iterator[float]:
    bpy.data.batch_remove(list(bpy.data.objects))
    with window.inside():
        bpy.ops.kinemime.add_human()
        bpy.ops.view3d.view_axis(type="FRONT")
        bpy.ops.view3d.view_all()
    yield from window.open_sidebar("Capture")
    loops = []
    for _ in range(8):
        before = time.perf_counter()
        bpy.data.objects["Human"].update_tag()
        window.area.tag_redraw()
        yield _PAUSE
        loops.append(1000 * (time.perf_counter() - before))
    print(f"Without Live, a loop that draws the moving human takes {statistics.median(loops):.0f} ms")
    with window.inside():
        bpy.ops.kinemime.live("INVOKE_DEFAULT", no_browser=True)
    live = window.module("operators.live").current
    yield from window.until(lambda: live.workflow.address)
    Path("live-address").write_text(live.workflow.address)
    yield from window.until(lambda: live.shown_taken)
    yield 2
    yield from _measure("With the viewport", live)
    yield from window.screenshot("live")
    window.area.type = "TEXT_EDITOR"  # Without a graphics card, drawing takes the cores that Live needs.
    with window.inside():
        bpy.ops.screen.screen_full_area(use_hide_panels=True)
    yield 1
    yield from _measure("With the mesh deformed, but not drawn", live)
    Path("live-address").unlink()


def _measure(title: str, live: Any) -> Iterator[float]:
    """Blender handles the user's input once in each of its loops, so a loop's length is how long that may wait."""
    started, loops, delays, frame = time.perf_counter(), [], [], live.shown_taken
    while (before := time.perf_counter()) < started + _SECONDS:
        time.sleep(_IDLE)
        yield 0
        loops.append(1000 * (time.perf_counter() - before))
        if live.shown_taken != frame:
            delays.append(1000 * (time.perf_counter() - (frame := live.shown_taken)))
    delay, loop = (statistics.quantiles(each, n=20) for each in (delays, loops))
    print(
        f"{title}: {len(delays) / _SECONDS:.1f} poses a second; a delay of {delay[9]:.0f} ms, and under {delay[-1]:.0f}"
        f" ms in 95%. Blender's loop takes {loop[9]:.0f} ms, under {loop[-1]:.0f} ms in 95%, {max(loops):.0f} at most"
    )
