"""`write_note`."""

from ..calls.call import Call
from ..data.split_secrets import redact_split_secret
from ..history.notes import clean_note, save_note
from ..names import check_path
from ..wording import note_saved


async def write_note(call: Call, path: str, text: str, append: bool = False) -> str:
    path, redactions_in_path = call.store.packer.clean(check_path(path))
    text, redactions = clean_note(call, path, text)
    async with call.writing() as thread:
        text, completed, removal = await redact_split_secret(call, path, text) if append else (text, 0, None)
        if removal:
            await call.store.forgetting.remove(removal)
            thread = await call.store.threads.get(thread.id) or thread
        note = await save_note(call, thread, path, text, append=append)
    if removal:
        await call.access.finish_wipe()
    return note_saved(note, redactions + completed + redactions_in_path)
