"""`write_note`."""

from ...storage.errors import RethreadError
from ...storage.records import Scope
from ..calls.call import Call
from ..data.split_secrets import clear_split_secret
from ..history.notes import check_version, clean_note, delete_note, rename_note, save_note
from ..names import check_path
from ..projects.notes import delete_project_note, rename_project_note, write_project_note
from ..projects.project import project_of_call
from ..wording import note_saved


async def write_note(
    call: Call,
    path: str,
    text: str | None = None,
    append: bool = False,
    scope: Scope = "thread",
    version: int | None = None,
    delete: bool = False,
    rename_to: str | None = None,
) -> str:
    project = project_of_call(call) if scope == "project" else None
    path, redactions = call.store.packer.clean(check_path(path))
    if (delete or rename_to) and (text or append or (delete and rename_to)):
        raise RethreadError("Give only one of `text`, `delete` and `rename_to`. Nothing changed.")
    if delete:
        await (delete_project_note(project, path, seen=version) if project else delete_note(call, path, seen=version))
        return f"Deleted {path}. Its earlier versions are kept."
    if rename_to:
        if project:
            return f"Renamed {path} to {(await rename_project_note(project, path, rename_to, seen=version)).path}."
        return f"Renamed {path} to {(await rename_note(call, path, rename_to, seen=version)).path}."
    if text is None:
        raise RethreadError("`text` is required, unless you give `delete` or `rename_to`.")
    if project:
        note, in_text = await write_project_note(project, path, text, append=append, seen=version)
        return f"{note_saved(note, redactions + in_text)} Every thread of this project can read it."
    return await _save(call, path, text, append, version, redactions)


async def _save(call: Call, path: str, text: str, append: bool, seen: int | None, redactions_in_path: int) -> str:
    text, redactions = clean_note(call, path, text)
    async with call.writing() as thread:
        if seen is not None and not append and (current := await call.store.notes.find(call.lineage, path)):
            check_version(path, current.version, seen)
        text, completed, has_cut = await clear_split_secret(call, path, text) if append else (text, 0, False)
        if append:  # its title may have changed
            thread = await call.store.threads.get(thread.id) or thread
        note = await save_note(call, thread, path, text, append=append)
    if has_cut:
        await call.access.finish_wipe()
    return note_saved(note, redactions + completed + redactions_in_path)
