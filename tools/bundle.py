"""Complete models/bundled: python -m kinemime.tools.bundle

It adds MiniLM, MediaPipe's networks and the human, which are not committed, and the starter's self-check, which is.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..cli.common import with_progress
from ..engine import self_check
from ..engine.devices import Compute
from ..engine.families import load_motion_model
from ..engine.text.minilm import ARCHITECTURE
from ..engine.weights.gguf_file import read_gguf
from ..errors import KinemimeError
from ..files import written_whole
from ..jobs.models.install import download
from ..models import minilm, store
from ..models.catalogue import MINILM, STARTER
from . import draft_model, human_model


def renew_minilm(path: Path) -> None:
    """Format 1 holds the makers' own numbers, so the smaller format is made from it with no download."""
    file = read_gguf(path, ARCHITECTURE)
    if file.count("kinemime.format_version") < minilm.FORMAT:
        tensors = {weight.name: weight.rows().reshape(weight.shape) for weight in file.weights}
        vocabulary = [word.encode() for word in file.setting("tokenizer.ggml.tokens", list)]
        with written_whole(path) as temp_path:
            minilm.write(tensors, vocabulary, file.count("kinemime.layers"), file.count("kinemime.heads"), temp_path)


def main() -> None:
    draft_model.make()
    human_model.make()
    if not store.is_bundled(MINILM):
        with tempfile.TemporaryDirectory() as scratch, written_whole(store.BUNDLED / MINILM.file) as temp_path:
            if not store.locate(MINILM):
                os.environ["KINEMIME_HOME"] = scratch  # The user's store gets no second copy.
            shutil.copyfile(with_progress(download(MINILM)), temp_path)
    renew_minilm(store.BUNDLED / MINILM.file)

    exact, fast = (Compute().backend(fast) for fast in (False, True))
    if fast.fast:
        model = load_motion_model(store.BUNDLED / STARTER.file)
        with_progress(self_check.drift(model, exact, fast, store.self_check_folders()[:1]))


if __name__ == "__main__":
    try:
        main()
    except (KinemimeError, OSError) as error:
        sys.exit(f"The bundled models are not complete: {error}")
