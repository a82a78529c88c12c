"""`write_note` in a chat, which saves all that matters in one call."""

from pydantic import BaseModel, ConfigDict

from ....compaction.hint import CHECKPOINT
from ....compaction.ledger.words import stems
from ....storage.errors import RethreadError
from ....storage.records import DecisionKind, Scope
from ....storage.threads import title_from
from ...calls.call import Call
from ...history.decisions import ledger_entries
from ...history.threads import rename_thread
from .. import write_note as plain
from ..record_decision import record_decision
from ..reply import Reply


class Reversal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str
    source: str = ""


async def write_note(
    call: Call,
    reply: Reply,
    text: str | None = None,
    title: str | None = None,
    cancelled: list[Reversal] | None = None,
    restored: list[Reversal] | None = None,
    path: str = CHECKPOINT,
    append: bool = False,
    scope: Scope = "thread",
    version: int | None = None,
    delete: bool = False,
    rename_to: str | None = None,
) -> str:
    """The note comes first, so that a reversal that is refused does not lose it."""
    text = text if text and text.strip() else None  # models fill in arguments that they do not mean
    changes_note = text is not None or delete or rename_to
    if not changes_note and not (call.thread and (title or cancelled or restored)):
        raise RethreadError("Pass `text`: all that a new chat would need to carry on. Nothing was saved.")
    lines, is_untitled = [], not (call.thread and call.thread.title)
    if changes_note:
        lines.append(await plain.write_note(call, path, text, append, scope, version, delete, rename_to))
        if title or is_untitled:
            lines.append(await _give_title(call, title or text or path))
    elif title:
        lines.append(f'Renamed this chat to "{(await rename_thread(call, title)).title}".')
    ended = {stems(entry.name) for entry in await ledger_entries(call) if entry.status == "cancelled"}
    lines += [await _record(reply, "cancel_goal", one) for one in cancelled or () if stems(one.target) not in ended]
    lines += [await _record(reply, "restore_goal", one) for one in restored or ()]
    return "\n".join(lines) or "That was already saved."


async def _give_title(call: Call, text: str) -> str:
    """Models repeat a title with every save, which must not undo a renaming."""
    title = title_from(call.store.packer.clean(text)[0].strip().partition("\n")[0])
    async with call.writing() as thread:
        if title and not any(span.thread.renamed_at for span in call.lineage):
            thread.title = title
            await call.store.threads.save(thread)
    return f'This chat is titled "{thread.title}".'


async def _record(reply: Reply, kind: DecisionKind, reversal: Reversal) -> str:
    try:
        return await record_decision(reply.call, reply, kind, reversal.target, source=reversal.source)
    except RethreadError as error:
        return f"Not recorded: {error}"
