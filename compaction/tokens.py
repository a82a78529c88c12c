"""How many tokens a text takes: by tiktoken where its vocabulary is installed, else by its bytes."""

import hashlib
import re
import threading
from base64 import b64decode
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

IMAGE_TOKENS = 1844
VOCABULARY_FILE = "o200k_base.tiktoken"
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
VOCABULARY_BYTES = 3_613_922

_IMAGE = re.compile(r"\[image:[^\[\]\n]*+\]")
# tiktoken panics on a long enough run of spaces, and its panic is no `Exception`.
_SLICE_CHARACTERS = 50_000
# Part of o200k_base's definition. tiktoken hands it out only after a download that has no time limit.
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CONTRACTION = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_SPLIT_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class TokenCounter:
    """Never reaches the network, and takes up a vocabulary that is installed while it runs."""

    # Every intact vocabulary is the same 85 MiB in memory, so a process loads one.
    _encoding: "Encoding | None" = None
    _loading = threading.Lock()

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded: Encoding | None = None

    @property
    def method(self) -> str:
        if self._loaded or has_vocabulary(self._folder):
            return "tiktoken o200k_base"
        return "bytes / 4, as no vocabulary is installed (`rethread doctor --fix` fetches it)"

    def count(self, text: str) -> int:
        if not self._loaded and has_vocabulary(self._folder):
            with self._loading:
                TokenCounter._encoding = self._loaded = self._encoding or _load(self._folder)
        return _with_images(text, self._count_words)

    def _count_words(self, text: str) -> int:
        if not self._loaded:
            return _quarter_of_bytes(text)
        starts = range(0, len(text), _SLICE_CHARACTERS)
        return sum(len(self._loaded.encode_ordinary(text[at : at + _SLICE_CHARACTERS])) for at in starts)


def estimate_tokens(text: str) -> int:
    """Codex's rule, for callers that cannot afford to load the vocabulary."""
    return _with_images(text, _quarter_of_bytes)


def images_as_words(text: str) -> str:
    """For a quotation, which holds no image and must not be counted as if it did."""
    return _IMAGE.sub(lambda placeholder: f"({placeholder[0][1:-1]})", text)


def has_vocabulary(folder: Path) -> bool:
    path = folder / VOCABULARY_FILE
    try:
        status = path.stat()
        return status.st_size == VOCABULARY_BYTES and _is_intact(path, status.st_ino, status.st_mtime_ns)
    except OSError:
        return False


def _with_images(text: str, count_words: Callable[[str], int]) -> int:
    words, images = _IMAGE.subn("", text)
    return count_words(words) + images * IMAGE_TOKENS


def _quarter_of_bytes(text: str) -> int:
    return (len(text.encode(errors="surrogatepass")) + 3) // 4


@cache
def _is_intact(path: Path, *_version: int) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == VOCABULARY_SHA256


def _load(folder: Path) -> "Encoding":
    from tiktoken import Encoding

    # Each line is a token and its rank, in order of rank.
    tokens = (folder / VOCABULARY_FILE).read_bytes().split()[::2]
    ranks = {b64decode(token): rank for rank, token in enumerate(tokens)}
    return Encoding("o200k_base", pat_str=_SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens={})
