"""Anthropic's memory tool over a thread's notes. Claude was trained on its replies, so they are those of the SDK."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...storage.errors import RethreadError
from ...storage.records import Note
from ..calls.call import Call
from ..history.notes import clean_note, delete_note, open_note, rename_note, save_note
from ..names import check_path
from ..wording import redacted

_ROOT = "memories"
_LEVELS_LISTED = 2
_LINES_AROUND = 2
_FOLDER_SIZE = 4096


class _Command(Struct, tag_field="command"):
    pass


class _View(_Command, tag="view"):
    path: str
    view_range: tuple[int, int] | None = None


class _Create(_Command, tag="create"):
    path: str
    file_text: str


class _Replace(_Command, tag="str_replace"):
    path: str
    old_str: Annotated[str, Meta(min_length=1)]
    new_str: str


class _Insert(_Command, tag="insert"):
    path: str
    insert_line: int
    insert_text: str


class _Delete(_Command, tag="delete"):
    path: str


class _Rename(_Command, tag="rename"):
    old_path: str
    new_path: str


_Change = _Create | _Replace | _Insert | _Delete | _Rename


async def run_memory_command(call: Call, given: object) -> str:
    """A change is made whole or not at all."""
    try:
        command = msgspec.convert(given, _View | _Change)
    except msgspec.ValidationError as error:
        raise RethreadError(
            f"{error}. Correct it: `command` is view, create, str_replace, insert, delete or rename. Nothing changed."
        ) from error
    if isinstance(command, _View):
        return await (await _Files.of(call)).view(command)
    async with call.writing():
        return await (await _Files.of(call)).change(command)


class _Files(Struct):
    """The file `/memories/a.md` is the note `memories/a.md`. A folder exists while a note is in it."""

    call: Call
    notes: dict[str, Note]

    @staticmethod
    async def of(call: Call) -> "_Files":
        notes = await call.store.notes.current(call.lineage) if call.thread else []
        return _Files(call, {note.path: note for note in notes if note.path.startswith(f"{_ROOT}/")})

    async def view(self, command: _View) -> str:
        if self._is_folder(path := self._path(command.path)):
            return self._listing(command.path, path)
        lines = (await self._read(command.path)).split("\n")
        first, last = command.view_range or (1, -1)
        shown = _numbered(lines, max(first, 1) - 1, len(lines) if last == -1 else last)
        notice = (await open_note(self.call, path)).notice
        return f"Here's the content of {command.path} with line numbers:\n{shown}" + (notice and f"\n{notice}")

    async def change(self, command: _Change) -> str:
        match command:
            case _Create(path, text):
                self._check_free(self._path(path))
                return f"File created successfully at: {path}" + await self._write(path, text)
            case _Replace():
                return await self._replace(command)
            case _Insert():
                return await self._insert(command)
            case _Delete(path):
                for one in self._notes_at(self._path(path), f"The path {path} does not exist"):
                    await delete_note(self.call, one)
                return f"Successfully deleted {path}"
            case _Rename():
                return await self._rename(command)

    async def _replace(self, command: _Replace) -> str:
        text, old = await self._read(command.path), command.old_str
        if old not in text:
            raise RethreadError(
                f"No replacement was performed, old_str `{old}` did not appear verbatim in {command.path}."
            )
        lines = _lines_with(old, text)
        if text.count(old) > 1:
            raise RethreadError(
                f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
                f"{', '.join(str(line + 1) for line in lines)}. Please ensure it is unique"
            )
        notice = await self._write(command.path, text.replace(old, command.new_str))
        saved = (await open_note(self.call, self._path(command.path))).text.split("\n")
        shown = _numbered(saved, max(lines[0] - _LINES_AROUND, 0), lines[0] + _LINES_AROUND + 1)
        heading = "The memory file has been edited. Here is the snippet showing the change (with line numbers):"
        return f"{heading}\n{shown}{notice}"

    async def _insert(self, command: _Insert) -> str:
        text = await self._read(command.path)
        lines = text.removesuffix("\n").split("\n") if text else []
        if not 0 <= command.insert_line <= len(lines):
            raise RethreadError(
                f"Invalid `insert_line` parameter: {command.insert_line}. "
                f"It should be within the range [0, {len(lines)}]."
            )
        lines.insert(command.insert_line, command.insert_text.rstrip("\n"))
        notice = await self._write(command.path, "\n".join(lines).removesuffix("\n") + "\n")
        return f"The file {command.path} has been edited.{notice}"

    async def _rename(self, command: _Rename) -> str:
        old, new = self._path(command.old_path), self._path(command.new_path)
        moved = self._notes_at(old, _fault("no such file or directory", old))
        self._check_free(new)
        if new.startswith(f"{old}/"):
            raise RethreadError(_fault("a directory cannot move into itself", new))
        for path in moved:
            await rename_note(self.call, path, new + path.removeprefix(old))
        return f"Successfully renamed {command.old_path} to {command.new_path}"

    def _path(self, given: str) -> str:
        parts = [part for part in given.split("/") if part not in ("", ".")]
        if not given.startswith("/") or parts[:1] != [_ROOT]:
            raise RethreadError(f"Path must start with /{_ROOT}, got: {given}")
        return self.call.store.packer.clean(check_path("/".join(parts)))[0]

    def _under(self, folder: str) -> list[str]:
        return [path for path in self.notes if path.startswith(f"{folder}/")]

    def _is_folder(self, path: str) -> bool:
        return path == _ROOT or bool(self._under(path))

    def _notes_at(self, path: str, if_absent: str) -> list[str]:
        if path == _ROOT:
            raise RethreadError(f"/{_ROOT} itself cannot be deleted or renamed. Name a file or a directory in it.")
        if not (found := [path] if path in self.notes else self._under(path)):
            raise RethreadError(if_absent)
        return found

    def _check_free(self, path: str) -> None:
        if path in self.notes or self._is_folder(path):
            raise RethreadError(_fault("already exists", path))
        if any(path.startswith(f"{note}/") for note in self.notes):
            raise RethreadError(_fault("not a directory", path))

    async def _read(self, given: str) -> str:
        if self._is_folder(path := self._path(given)):
            raise RethreadError(_fault("not a regular file", path))
        if path not in self.notes:
            raise RethreadError(f"The path {given} does not exist. Please provide a valid path.")
        return await self.call.store.notes.text(self.notes[path])

    async def _write(self, given: str, text: str) -> str:
        """Returns what to add to the reply."""
        text, secrets = clean_note(self.call, given, text)
        await save_note(self.call, self.call.lineage[0].thread, self._path(given), text)
        return f"\n{redacted(secrets)}" if secrets else ""

    def _listing(self, given: str, folder: str) -> str:
        sizes: dict[tuple[str, ...], int | None] = {}  # None for a folder
        for path in self._under(folder):
            parts = tuple(path.removeprefix(f"{folder}/").split("/"))
            for depth, name in enumerate(parts[:_LEVELS_LISTED], 1):
                if name.startswith("."):
                    break
                sizes[parts[:depth]] = self.notes[path].size if depth == len(parts) else None
        lines = [
            f"Here're the files and directories up to {_LEVELS_LISTED} levels deep in {given}, excluding hidden items:",
            f"{_size(_FOLDER_SIZE)}\t{given}",
        ]
        for parts in sorted(sizes):
            path, size = "/".join(("", folder, *parts)), sizes[parts]
            lines.append(f"{_size(_FOLDER_SIZE)}\t{path}/" if size is None else f"{_size(size)}\t{path}")
        return "\n".join(lines)


def _fault(problem: str, path: str) -> str:
    return f'memory: {problem}: "{path.partition("/")[2]}"'


def _lines_with(part: str, text: str) -> list[int]:
    """The line, from 0, on which each occurrence starts."""
    lines, line, start = [], 0, -1
    while (found := text.find(part, start + 1)) >= 0:
        line, start = line + text.count("\n", max(start, 0), found), found
        lines.append(line)
    return lines


def _numbered(lines: Sequence[str], start: int, stop: int) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines[start:stop], start + 1))


def _size(size: int) -> str:
    power = max(size.bit_length() - 1, 0) // 10
    scaled = size / 1024**power
    return f"{scaled:.{0 if scaled.is_integer() else 1}f}{'BKMG'[power]}"
