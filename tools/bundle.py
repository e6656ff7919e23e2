"""Complete models/bundled: python -m kinemime.tools.bundle

It adds MiniLM and the draft model, which are not committed, and the starter's self-check, which is.
"""

import os
import shutil
import sys
import tempfile

from ..cli.common import with_progress
from ..engine import self_check
from ..engine.devices import Compute
from ..engine.kimodo_file import load_motion_model
from ..errors import KinemimeError
from ..files import written_whole
from ..jobs.install import download
from ..models import store
from ..models.catalogue import MINILM, STARTER
from . import draft_model


def main() -> None:
    draft_model.make()
    if not store.is_bundled(MINILM):
        with tempfile.TemporaryDirectory() as scratch, written_whole(store.BUNDLED / MINILM.file) as draft:
            if not store.locate(MINILM):
                os.environ["KINEMIME_HOME"] = scratch  # The user's store gets no second copy.
            shutil.copyfile(with_progress(download(MINILM)), draft)

    exact, fast = (Compute().backend(fast) for fast in (False, True))
    if fast.fast:
        model = load_motion_model(store.BUNDLED / STARTER.file)
        with_progress(self_check.drift(model, exact, fast, store.self_check_folders()[:1]))


if __name__ == "__main__":
    try:
        main()
    except (KinemimeError, OSError) as error:
        sys.exit(f"The bundled models are not complete: {error}")
