"""Counting cores, on a machine that has four with two threads each."""

import os
import sys

import pytest
from kinemime.engine.cpu import cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's files")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    write({f"cpu{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}" for n in range(8)})
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cores, "_PROCESSORS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    return write


@pytest.mark.parametrize(("allowed", "count"), [(range(8), 4), ({0, 4, 1}, 2), ({0, 9}, 2)])
def test_a_core_counts_once_if_any_of_its_threads_is_allowed(machine, monkeypatch, allowed, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))

    assert (cores.processors(), cores.physical_cores()) == (len(allowed), count)


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": 100}


@pytest.mark.parametrize(
    ("own", "files", "count"),
    [
        ("0::/", {"cpu.max": "max 100"}, 8),
        ("0::/", {"cpu.max": "250 100"}, 3),
        ("0::/", {"cpu.max": "10 100"}, 1),
        ("0::/farm/job:7", {"farm/job:7/cpu.max": "200 100", "farm/other/cpu.max": "100 100"}, 2),
        ("0::/farm/job", {"farm/job/cpu.max": "600 100", "farm/cpu.max": "300 100"}, 3),
        ("4:cpu,cpuacct:/farm/job\n0::/", version_1("farm/job", -1) | version_1("farm", 500), 5),
        ("4:cpu,cpuacct:/docker/unseen\n3:cpuset:/other", version_1("", 200) | version_1("other", 100), 2),
    ],
)
def test_the_tightest_quota_above_the_process_counts(machine, own, files, count):
    machine({"own": own, **files})

    assert (cores.processors(), cores.physical_cores()) == (count, min(count, 4))
