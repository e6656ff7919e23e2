"""From text to token ids, for Llama 3 and for MiniLM."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from ..weights.gguf_file import read_gguf
from ..weights.tensors import WeightFile, damaged

_LLAMA_PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_CHAT_HEADER = "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n"


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    pooled_from: int  # The tokens before this one are attended to, but left out of the mean.
    shortened: bool


def in_runs(prompts: Iterable[Tokens], most: int) -> Iterator[list[Tokens]]:
    """Divide prompts, in their order, into runs of up to `most` tokens. A longer prompt is a run by itself."""
    run, count = list[Tokens](), 0
    for tokens in prompts:
        if run and count + len(tokens.ids) > most:
            yield run
            run, count = [], 0
        run.append(tokens)
        count += len(tokens.ids)
    if run:
        yield run


def _texts(file: WeightFile, key: str) -> list[str]:
    texts = file.setting(key, list)
    if not texts or not isinstance(texts[0], str):
        raise damaged(file.path, f"has no text in {key}")
    return texts


class LlamaTokenizer:
    def __init__(self, path: Path) -> None:
        file = read_gguf(path, "kimodo-llm2vec-tokenizer")
        file.check_version("kimodo.format_version", 1)
        vocabulary = {token: index for index, token in enumerate(_texts(file, "kimodo.tokenizer.tokens"))}
        merges = [merge.partition(" ")[::2] for merge in _texts(file, "kimodo.tokenizer.merges")]
        if len(vocabulary) != file.count("kimodo.vocab_size") or not all(
            left in vocabulary and right in vocabulary and left + right in vocabulary for left, right in merges
        ):
            raise damaged(path, "has tokens and merges that do not fit together")

        self._tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=True))
        self._tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(_LLAMA_PIECES), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        # The file leaves out the 256 special tokens, which follow the others.
        named = {0: "begin_of_text", 1: "end_of_text", 6: "start_header_id", 7: "end_header_id", 9: "eot_id"}
        reserved = (f"reserved_special_token_{number}" for number in range(251))
        special = [f"<|{named.get(index) or next(reserved)}|>" for index in range(256)]
        self._tokenizer.add_special_tokens([AddedToken(token, normalized=False) for token in special])
        self.size = len(vocabulary) + len(special)

    def pieces(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids

    def __call__(self, text: str, chat_header: bool = True) -> Tokens:
        """Wrap sanitised text as upstream does, or without the header as the C++ port does."""
        kept = text
        while (count := min(len(ids := self.pieces(kept)), 512)) > 400:
            words = kept.split(" ")
            kept = " ".join(words[: int(len(words) * (400 / count))])
        header = self.pieces(_CHAT_HEADER if chat_header else "<|begin_of_text|>")
        return Tokens(header + ids + self.pieces("<|eot_id|>" if chat_header else ""), len(header), kept != text)


class WordPieceTokenizer:
    """BERT's uncased tokenizer."""

    def __init__(self, file: WeightFile) -> None:
        words = _texts(file, "tokenizer.ggml.tokens")
        vocabulary = {word: index for index, word in enumerate(words)}
        if not {"[UNK]", "[CLS]", "[SEP]"} <= vocabulary.keys():
            raise damaged(file.path, "lacks BERT's special tokens")
        self._tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        self._tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._first, self._last, self.size = vocabulary["[CLS]"], vocabulary["[SEP]"], len(words)

    def __call__(self, text: str) -> Tokens:
        ids = self._tokenizer.encode(text).ids
        return Tokens([self._first, *ids[:254], self._last], 0, len(ids) > 254)
