"""The models that have names: what each is, where it comes from, and under which licence."""

import difflib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..errors import KinemimeError

Kind = Literal["motion", "encoder", "photo"]


@dataclass(frozen=True)
class Licence:
    name: str
    commercial: bool = True
    terms: str = ""  # What a user should know before downloading, where the name does not tell.


@dataclass(frozen=True)
class RemoteFile:
    """A file of a Hugging Face repository. With no hash here, the repository's manifest gives hash and true size."""

    path: str
    size: int
    sha256: str | None = None


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    title: str
    about: str
    licence: Licence
    file: str  # In the model's folder.
    size: int  # Of that file and its companions, in bytes; near enough to show.
    skeleton: str = ""
    number: int = 0  # In Blender's menu of its kind. .blend files store it, so it never changes and is never reused.
    needs_llama: bool = False  # A motion model that takes one of LLAMA_ENCODERS.
    repository: str = ""  # Empty if there is nothing to download.
    revision: str = "main"
    downloads: tuple[RemoteFile, ...] = ()
    converted: bool = False  # The downloads are the makers' own format, and become `file` on installing.
    # Other files that `file` needs. They are beside it, unless the store records another place.
    companions: tuple[str, ...] = ()

    def entry(self, file: Path) -> Path:
        """What the engine opens, given where `file` lies."""
        return file.parent if self.companions else file

    def is_for(self, skeleton: str) -> bool:
        """Whether this is a motion model for a built-in skeleton, such as "soma30"."""
        return bool(self.skeleton) and skeleton.startswith(self.skeleton.lower().replace("-", ""))

    @property
    def page(self) -> str:
        """Where its licence can be read."""
        return f"https://huggingface.co/{self.repository}"

    @property
    def release(self) -> str:
        """NVIDIA's name for a Kimodo model, such as SOMA-RP-v1.1; empty for the others."""
        return self.title.partition("Kimodo ")[2]


_OPEN = Licence("NVIDIA Open Model License")
_RESEARCH = Licence("NVIDIA Internal Scientific Research and Development Model License", commercial=False)
_LLAMA = Licence("Meta Llama 3 Community License")
_TOKENIZER = RemoteFile("tokenizer.gguf", 7_295_054, "81614aca62a98846c02b72cc2e5378e5bdce8b4d507b88f96eb1faa90dae607e")


def _kimodo(number: int, name: str, release: str, about: str, revision: str, sha256: str | None = None) -> Model:
    skeleton, file = release.partition("-")[0], f"kimodo-{release.lower()}-f32.gguf"
    size, repository = 1_134_150_368 if skeleton == "G1" else 1_133_166_784, f"LocalAI-io/Kimodo-{release}-GGML"
    remote = RemoteFile(f"models/{file}", size, sha256)
    return Model(
        name,
        "motion",
        f"Kimodo {release}",
        about,
        _OPEN,
        file,
        size,
        skeleton,
        number,
        needs_llama=True,
        repository=repository,
        revision=revision,
        downloads=(remote,),
    )


def _llama(number: int, form: str, size: int, about: str, sha256: str | None = None) -> Model:
    file = f"Llama-3-Kimodo-{form}.gguf"
    return Model(
        name=f"llama-{form.lower()}",
        kind="encoder",
        title=f"Llama 3 encoder {form}",
        about=f"{about}. Built with Meta Llama 3",
        licence=_LLAMA,
        file=file,
        size=size,
        number=number,
        repository="LocalAI-io/Llama-3-Kimodo-GGML",
        revision="3e8d958803beaddb6011ac534f2be972e2710c7d",
        downloads=(_TOKENIZER, RemoteFile(file, size, sha256)),
    )


STARTER = Model(
    name="starter",
    kind="motion",
    title="Starter",
    about="A small model for first tries; Kimodo (soma-rp) is the recommended one",
    licence=Licence("GPL-3.0-or-later"),
    file="starter.gguf",
    size=20_700_000,
    number=1,
    skeleton="SOMA",
)
MINILM = Model(
    name="minilm",
    kind="encoder",
    title="all-MiniLM-L6-v2",
    about="The starter's text encoder",
    licence=Licence("Apache-2.0"),
    file="minilm.gguf",
    size=90_900_000,
    repository="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    downloads=(
        RemoteFile("vocab.txt", 231_508, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"),
        RemoteFile("model.safetensors", 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ),
    converted=True,
)
RECOMMENDED = _kimodo(
    2,
    "soma-rp",
    "SOMA-RP-v1.1",
    "Recommended. A human, trained on 700 hours of capture",
    "65f8b8ab34ee7524161cc87b20ae4cb4f5d3a12d",
    "3bf1229f4c1eff1d28f5196a854113da2df9a11a5e21c60694630903bf948ee4",
)
_NEWEST = replace(
    _kimodo(3, "soma-rp-1.2", "SOMA-RP-v1.2", "NVIDIA's newest, converted on installing", revision=""),
    repository="nvidia/Kimodo-SOMA-RP-v1.2",
    revision="0e3c89024d896064b6851201373f7834784a386b",
    downloads=(
        # The revision pins the small files, and the strict loader reads them before anything is installed.
        RemoteFile("config.yaml", 0),
        *(
            RemoteFile(f"stats/motion/{group}/{kind}.npy", 0)
            for group in ("global_root", "local_root", "body")
            for kind in ("mean", "std")
        ),
        RemoteFile(
            "model.safetensors", 1_133_177_724, "fdcef624140a12c0a4840192ce0b75cafb4e73228a893da3864b4a990d3e919e"
        ),
    ),
    converted=True,
)
_SMPLX = Model(
    name="smplx-rp",
    kind="motion",
    title="Kimodo SMPLX-RP-v1",
    about="For research only. Converted from your own copy of NVIDIA's gated checkpoint",
    licence=_RESEARCH,
    file="kimodo-smplx-rp-v1-f32.gguf",
    size=1_131_200_000,
    skeleton="SMPL-X",
    number=7,
    needs_llama=True,
)

_SAM_FILES = (
    RemoteFile(
        "body-dinov3-f32.gguf", 3_363_058_592, "9228c12b5b34cdb3627fce731a3e3d5890c54dc78ca7eb357d66056893f5bf1f"
    ),
    RemoteFile(
        "body-pose-branch-f32.gguf", 231_353_792, "eebd51ac66bab764b52c7c51a47671bfa6152980a5bc7da6ea7fe20f6ae61431"
    ),
    RemoteFile("mhr-lod1-f32.gguf", 693_111_264, "d52ab772628fb6d851550381b428185a32da6398793f0ff70299bad1999ba8f8"),
)
SAM3D_BODY = Model(
    name="sam3d-body",
    kind="photo",
    title="SAM 3D Body",
    about="Recommended for photos. Gives the body's shape as well as its pose, as an MHR mesh",
    licence=Licence(
        "SAM License and DINOv3 License; MHR: Apache-2.0 and MIT",
        terms="Meta's licences are free of charge but not open source, and using the model accepts them. They rule out"
        " military, nuclear, espionage and weapons uses and reverse engineering, and bind you to privacy law and trade"
        " controls. Pass the files on only with the same licences, and acknowledge the model in published research.",
    ),
    file=_SAM_FILES[0].path,
    size=sum(file.size for file in _SAM_FILES),
    repository="LocalAI-io/sam-3d-body-dinov3-GGUF",
    downloads=_SAM_FILES,
    companions=tuple(file.path for file in _SAM_FILES[1:]),
)
# The instructions of sam3d.cpp, which publishes those files, put the last in a folder of its own.
SAM_FOLDER, MHR_FOLDER = "sam-3d-body-dinov3", "mhr-public"
DRAFT = Model(
    name="draft",
    kind="photo",
    title="Draft (MediaPipe Pose)",
    about="Finds people, and gives a quick draft of a pose; SAM 3D Body (sam3d-body) is the recommended one",
    licence=Licence("Apache-2.0"),
    file="draft.gguf",
    size=12_300_000,
)

# Within each kind, the best first.
MOTION_MODELS = (
    _NEWEST,
    RECOMMENDED,
    _kimodo(
        4,
        "soma-seed",
        "SOMA-SEED-v1.1",
        "A human, trained on the public BONES-SEED set",
        "4d88f95fb21a1ff00001b495a330fbaab05cf7bb",
    ),
    _kimodo(
        5,
        "g1-rp",
        "G1-RP-v1",
        "Unitree's G1 robot, trained on 700 hours of capture",
        "b99647a706bcb60f4e0454be714af453448b223d",
    ),
    _kimodo(
        6,
        "g1-seed",
        "G1-SEED-v1",
        "Unitree's G1 robot, trained on the public BONES-SEED set",
        "a165fb253b93ce11541be1a546f4a75af1837e38",
    ),
    STARTER,
    _SMPLX,
)
LLAMA_ENCODERS = (
    _llama(
        1,
        "Q8_0",
        8_142_058_752,
        "Recommended for Kimodo",
        "b26d0e74b115b33a7f2df5aca04426548365e99217cd590986f8abc4172e4c5c",
    ),
    _llama(2, "BF16", 15_177_675_936, "Not quantised, and twice as long to read"),
    _llama(3, "Q6_K", 6_324_524_288, "Smaller; embeddings drift by about 5%"),
    _llama(
        4,
        "Q4_K_M",
        5_058_327_904,
        "The best of the small ones; embeddings drift by about 11%",
        "c06f2cb6a7615e949bcbb5b582ad35a191338b68b5a51abe17d259ebe574c005",
    ),
    _llama(5, "Q5_K", 5_327_811_840, "Smaller; embeddings drift by about 11%"),
    _llama(6, "Q4_K", 4_389_729_536, "The smallest; embeddings drift by about 21%"),
)
PHOTO_MODELS = (SAM3D_BODY, DRAFT)
MODELS = {model.name: model for model in (*MOTION_MODELS, *LLAMA_ENCODERS, MINILM, *PHOTO_MODELS)}


# Of NVIDIA's model.safetensors, for checkpoints that are used where they lie.
CHECKPOINT_SHA256 = {
    "soma-rp": "ef0a0ca45a6089ab4532dde609785771ae3f38755b4ae6cf314b0213e07cd4a3",
    "soma-seed": "ba8145cd5c8a3340b236fb2dce030ce5b151d1ef2c8491cfd2dc4d5f7c42b177",
}


def named(name: str) -> Model:
    if name not in MODELS:
        close = difflib.get_close_matches(name.lower(), MODELS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(MODELS)}."
        raise KinemimeError(f"There is no model called {name!r}. {hint}")
    return MODELS[name]


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
