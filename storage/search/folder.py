"""The index on disk. tantivy answers wrongly from damaged files, so none is read before it is checked."""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from tantivy import Index, Searcher

from ..changes import START, Position
from .schema import FORMAT, MARKER, count_of, label, labelled, schema

_SEGMENT_FILES = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_CHUNK = 1 << 20

Stamp = tuple[int, int, int, int]


class DamageError(Exception):
    """The index is missing or unsound, or a writer changed it while it was being opened."""


class Marker(Struct, frozen=True):
    """Committed with the passages, so that a kill can neither lose nor double any."""

    position: Position = START
    fingerprint: str = "[]"
    item_passages: int = 0
    last_item: int = 0
    last_note: int = 0


class Snapshot(Struct, frozen=True):
    name: str
    searcher: Searcher
    marker: Marker
    stamps: dict[str, Stamp]

    def is_current(self) -> bool:
        try:
            return all(_stamp(path) == stamp for path, stamp in self.stamps.items())
        except OSError:
            return False


class _Deletes(Struct):
    opstamp: int


class _Segment(Struct):
    segment_id: str
    deletes: _Deletes | None


class _Meta(Struct):
    segments: list[_Segment]


class _Footer(Struct):
    crc: int


def index_path(store_folder: Path, generation: str) -> Path:
    return store_folder / "index" / f"{generation}-{FORMAT}"


@contextmanager
def damage_noticed() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in tantivy is no `Exception`, and its class cannot be imported.
        if isinstance(error, OSError | ValueError | msgspec.DecodeError) or type(error).__name__ == "PanicException":
            raise DamageError(str(error)) from error
        raise


def open_index(path: Path) -> Index:
    index = Index(schema(), str(path))
    index.config_reader("manual")
    return index


def open_snapshot(path: Path, earlier: Snapshot | None) -> Snapshot:
    """The last commit. Files that are as they were in the `earlier` snapshot are not checked again."""
    with damage_noticed():
        meta = path / "meta.json"
        stamps = {str(meta): _stamp(str(meta))}
        for file in _files(path):
            name = str(path / file)
            stamps[name] = _stamp(name)
            if not earlier or earlier.stamps.get(name) != stamps[name]:
                _check(path / file)
        searcher = _searcher(path, stamps)
        snapshot = Snapshot(path.name, searcher, _read_marker(searcher), stamps)
        if not snapshot.is_current():
            raise DamageError("it changed while it was being opened")
        return snapshot


def clear_around(path: Path, *, keep: bool) -> None:
    """Delete the indexes of other generations and formats, and empty this one unless it is to be kept."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    for folder in path.parent.iterdir():
        if folder != path or not keep:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps files that another process has mapped
    path.mkdir(mode=0o700, exist_ok=True)
    if keep:
        # A killed commit leaves files under the very names that the next one picks, and tantivy overwrites none.
        committed = set(_files(path))
        for file in path.glob("*.del"):
            if file.name not in committed:
                with suppress(OSError):
                    file.unlink()


def _searcher(path: Path, files: Iterable[str]) -> Searcher:
    if os.access(path, os.W_OK):
        return open_index(path).searcher()
    import tempfile

    # Even a reader takes a lock in the folder, so it is given a writable one with links to the files.
    with tempfile.TemporaryDirectory() as folder:
        for file in map(Path, files):
            Path(folder, file.name).symlink_to(file.absolute())
        return open_index(Path(folder)).searcher()


def _stamp(path: str) -> Stamp:
    status = os.stat(path)  # noqa: PTH116 - every search does this for every file, and a Path doubles the cost
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _files(path: Path) -> Iterator[str]:
    for segment in msgspec.json.decode((path / "meta.json").read_bytes(), type=_Meta).segments:
        stem = segment.segment_id.replace("-", "")
        yield from (f"{stem}.{suffix}" for suffix in _SEGMENT_FILES)
        if segment.deletes:
            yield f"{stem}.{segment.deletes.opstamp}.del"


def _check(path: Path) -> None:
    """A file ends with a JSON footer holding the CRC of the rest, the footer's length and a magic number."""
    with path.open("rb") as file:
        footer_end = file.seek(-8, os.SEEK_END)
        footer_size = int.from_bytes(file.read(4), "little")
        left = file.seek(footer_end - footer_size)
        footer = msgspec.json.decode(file.read(footer_size), type=_Footer)
        file.seek(0)
        crc = 0
        while chunk := file.read(min(left, _CHUNK)):
            crc, left = zlib.crc32(chunk, crc), left - len(chunk)
    if crc != footer.crc:
        raise DamageError(f"{path.name} fails its checksum")


def _read_marker(searcher: Searcher) -> Marker:
    [(_, address)] = searcher.search(labelled(MARKER), 2, count=False).hits
    marker = msgspec.json.decode(searcher.doc(address)["marker"][0], type=Marker)
    # The list of segments has no checksum, so count what it yields.
    note_passages = count_of(searcher, labelled(label("role", "note")))
    if searcher.num_docs != marker.item_passages + note_passages + 1:
        raise DamageError("passages are missing")
    return marker
