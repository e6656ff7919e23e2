"""Builds and runs native/tests.c: for Arm under an emulator, and for this processor under sanitizers."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import KERNELS

NATIVE = Path(__file__).parents[2] / "native"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run_kernels(folder, compiler, sets, flags, absent=(), emulator=()):
    """`sets` are the flags of each set of kernels. Those that are `absent` stand for the portable one."""
    if missing := [tool for tool in (compiler, *emulator[:1]) if not shutil.which(tool)]:
        pytest.skip(f"needs {missing[0]}")
    (folder / "empty.c").write_text("int main(void) { return 0; }")
    if subprocess.run([compiler, *flags, "empty.c"], cwd=folder, check=False).returncode:
        pytest.skip(f"{compiler} cannot link with {flags}")
    parts = ("attention", "convolution", "k_quants", "packing", "product", "rows")
    (folder / "kernels.c").write_text("".join(f'#include "{part}.c"\n' for part in parts))
    common = [compiler, "-Wall", "-Wextra", "-Wno-psabi", "-Werror", "-I", NATIVE / "src", *flags]
    for name, own in sets.items():
        subprocess.run(
            [*common, *own, f"-DKERNELS={name}", "-c", "kernels.c", "-o", f"{name}.o"], cwd=folder, check=True
        )
    aliases = [f"-D{name}_kernels=portable_kernels" for name in absent]
    shared = (NATIVE / "src" / f"{part}.c" for part in ("chains", "crop", "dispatch", "memory", "team"))
    sources = [NATIVE / "tests.c", *shared, *(f"{name}.o" for name in sets)]
    subprocess.run([*common, *aliases, *sources, "-lm", "-pthread"], cwd=folder, check=True)

    result = subprocess.run([*emulator, folder / "a.out"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def test_the_arm_kernels_are_right(tmp_path):
    sets = {"neon": ["-DNEON"], "neondot": ["-DNEON", "-march=armv8.2-a+dotprod"], "portable": ["-O0"]}

    lines = run_kernels(tmp_path, "aarch64-linux-gnu-gcc", sets, ["-O1", "-static"], emulator=["qemu-aarch64"])

    assert lines == ["neondot ok", "neon ok", "portable ok"]


@pytest.mark.skipif(platform.machine() != "x86_64" or platform.system() != "Linux", reason="for Linux on x86")
def test_no_kernel_leaves_its_buffers(tmp_path):
    """Without AVX-512, the portable kernels are built with its 16 lanes, so that its layout is checked anyway."""
    sets = {"avx2": ["-mavx2", "-mfma", "-mf16c"], "portable": ["-DLANES=16"]}
    if "avx512vnni" in KERNELS:
        sets |= {"avx512vnni": ["-march=cascadelake"], "portable": []}

    lines = run_kernels(
        tmp_path, "gcc", sets, ["-O0", "-DWITH_AVX512", *SANITIZERS], absent={"avx512", "avx512vnni"} - sets.keys()
    )

    assert {f"{name} ok" for name in sets if name in KERNELS} | {"portable ok"} <= set(lines)
