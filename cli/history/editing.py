"""Editing a note in the user's editor, while an agent may be writing to it too."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from ...api import RethreadError
from ...api.calls.call import Call
from ...api.history.notes import save_edit, text_to_edit
from ...api.projects.notes import save_shared_edit, shared_text
from ...api.projects.project import Project
from ...api.wording import note_saved


async def edit_note(holder: Call | Project, path: str) -> str:
    """Say what was saved. If an edit cannot be, its file is kept."""
    original = await (shared_text(holder, path) if isinstance(holder, Project) else text_to_edit(holder, path))
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):  # vi would wait for ever
        raise RethreadError("There is no terminal for the editor. Run this in one, or name a graphical one in EDITOR.")
    # Only a plain suffix, for the editor's highlighting: the rest of a path is an agent's choice.
    suffix = Path(path).suffix
    draft = Path(tempfile.mkdtemp(prefix="rethread-"), "note" + suffix * (suffix.isascii() and suffix[1:].isalnum()))
    draft.write_bytes(written := original.encode())
    try:
        click.edit(filename=str(draft))
        edited = _read(draft, original)
        outcome = "Nothing changed." if edited == original else await _save(holder, path, original, edited)
    except (RethreadError, click.ClickException) as error:
        if draft.is_file() and draft.read_bytes() != written:
            raise RethreadError(f"{str(error).rstrip('.')}. Your text is kept in {draft}") from None
        shutil.rmtree(draft.parent)
        raise
    shutil.rmtree(draft.parent)
    return outcome


def _read(draft: Path, original: str) -> str:
    """Less what editors add by themselves: a byte order mark, and their own line endings."""
    try:
        text = draft.read_bytes().decode("utf-8" if original.startswith("\ufeff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise RethreadError(f"Cannot read the edited file as UTF-8 ({error}). Nothing was saved.") from None
    text = text if "\r\n" in original else text.replace("\r\n", "\n")
    return original if text == original + "\n" else text


async def _save(holder: Call | Project, path: str, original: str, edited: str) -> str:
    if isinstance(holder, Project):
        edit, where = await save_shared_edit(holder, path, original, edited), "Project"
    else:
        edit, where = await save_edit(holder, path, original, edited), "Thread"
    kept = " What was appended meanwhile is kept at its end." * edit.kept_appended
    return f"{note_saved(edit.note, edit.redactions)} {where}: {holder.name}.{kept}"
