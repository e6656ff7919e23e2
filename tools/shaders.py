"""Compile the GPU's shaders: python -m kinemime.tools.shaders

It needs glslang 15.1 or newer. The result is committed, so that no one else does.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ..engine.gpu.device import COMPILED_SHADERS

SOURCES = COMPILED_SHADERS.with_name("shaders")


def digest() -> str:
    texts = [path.read_text("utf-8") for path in sorted(SOURCES.iterdir())]
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def main() -> None:
    arrays = {"sources": np.array(digest())}
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted(SOURCES.glob("*.comp")):
            compiled = Path(folder, source.stem)
            target = "vulkan1.3" if source.stem.endswith("_group") else "vulkan1.2"
            subprocess.run(["glslang", "--quiet", "--target-env", target, "-o", compiled, source], check=True)
            arrays[source.stem] = np.fromfile(compiled, "<u4")
    np.savez_compressed(COMPILED_SHADERS, **arrays)


if __name__ == "__main__":
    main()
