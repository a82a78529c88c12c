"""Downloading the token vocabulary, and the model for search by meaning."""

import hashlib
import threading
import time
from pathlib import Path

from ...compaction.tokens import VOCABULARY_BYTES, VOCABULARY_FILE, VOCABULARY_SHA256, has_vocabulary
from ...storage.errors import RethreadError
from ...storage.semantic import has_extra, model
from ..drafts import replacing

VOCABULARY_URL = f"https://openaipublic.blob.core.windows.net/encodings/{VOCABULARY_FILE}"


def fetch_vocabulary(folder: Path, seconds: float = 30, url: str = VOCABULARY_URL) -> None:
    """Install the vocabulary within `seconds` in all, unless an intact one is there."""
    if has_vocabulary(folder):
        return
    path = folder / VOCABULARY_FILE
    try:
        _install(path, _download(url, VOCABULARY_BYTES, seconds), VOCABULARY_SHA256, "vocabulary")
    except OSError as error:
        raise RethreadError(
            f"Could not install the token vocabulary: {error}. Try `rethread doctor --fix` later, or save "
            f"{url} as {path}. Until then tokens are estimated as bytes / 4."
        ) from error


def wants_model(folder: Path) -> bool:
    return has_extra() and any(model.lacking(folder))


def fetch_model(folder: Path, seconds: float = 300, url: str = model.URL) -> None:
    """Install each of the model's files within `seconds`, unless an intact one is there."""
    for file in model.lacking(folder):
        path, address = file.path(folder), f"{url}/{file.name}"
        try:
            _install(path, _download(address, file.size, seconds), file.sha256, "model")
        except OSError as error:
            raise RethreadError(
                f"Could not install the model: {error}. Try `rethread doctor --fix` later, or save "
                f"{address} as {path}. Until then search goes by words alone."
            ) from error


def _install(path: Path, data: bytes, sha256: str, name: str) -> None:
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError(f"what arrived is not the {name}")
    with replacing(path, path.parent) as draft:
        draft.write_bytes(data)


def _download(url: str, size: int, seconds: float) -> bytes:
    import httpx2

    deadline = time.monotonic() + seconds
    data = bytearray()
    faults: list[str] = []

    def receive() -> None:
        try:
            with httpx2.stream("GET", url, timeout=seconds + 1, follow_redirects=True) as response:
                if not response.is_success:
                    raise OSError(f"the server answered {response.status_code}")
                for chunk in response.iter_bytes():
                    data.extend(chunk)
                    if len(data) > size or time.monotonic() > deadline + 1:
                        break
        except Exception as error:  # a bad proxy setting, for one, is no HTTPError
            faults.append(str(error) or type(error).__name__)

    # A socket's time limit covers neither a name look-up nor a reply that trickles in; this one does.
    receiver = threading.Thread(target=receive, daemon=True)
    receiver.start()
    receiver.join(seconds)
    if receiver.is_alive():
        raise OSError(f"the download took more than {seconds:g} s")
    if faults:
        raise OSError(faults[0])
    return bytes(data)
