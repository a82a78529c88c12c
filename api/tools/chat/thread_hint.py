"""`thread_hint` in a chat, which finds the earlier chat that the user means, and joins projects."""

from ....compaction.text import byte_length, inert, shorten, show_call
from ....storage.errors import RethreadError
from ....storage.records import Thread
from ...calls.call import Call
from ...chats.chains import Chats, all_chats, choice_lines
from ...chats.finding import Candidates, find_chat
from ...chats.joining import NamedProject, project_named
from ...history.replacements import notices_of_replacement
from ...names import MOST_NAME_BYTES
from ...window.hint import current_hint
from ...wording import when
from .. import thread_hint as plain
from ..reply import Reply, Verbatim, paged

_CHOICES_SHOWN = 8
_OTHERS_NAMED = 3


async def thread_hint(
    call: Call, reply: Reply, continue_from: str | None = None, project: str | None = None, new_project: bool = False
) -> str | Verbatim:
    continue_from, project = (continue_from or "").strip(), (project or "").strip()
    if new_project and not project:
        raise RethreadError("`new_project` needs the name as `project`.")
    if not (continue_from or project or call.thread):
        return await plain.thread_hint(call, reply)
    joining = await project_named(call.access, project, may_create=new_project) if project else None
    chats, earlier, opening = await all_chats(call.access), None, ""
    if continue_from:
        found = await _candidates(call, chats, continue_from, joining)
        if not found.doubt:
            earlier, opening = found.threads[0], _picked_up(found.threads)
        elif not joining:
            return await _offer(reply, found)
        else:
            opening = await _offer(reply, found, reply.room // 2) + "\n"
    if earlier and call.thread and call.thread.id not in (earlier.id, *chats.threads.keys() - chats.saved):
        # A new thread, or what it has saved would hide the notes of the chat that it takes up.
        call = reply.call = Call(call.access, progress=call.progress)
    if earlier or joining:
        async with call.writing() as thread:
            if earlier and earlier.id != thread.id:
                await _take_up(call, earlier)
            if joining:
                await _join(call, joining, has_saved=thread.id in chats.saved)
    notes = await call.store.notes.current(call.lineage[:1])
    replaced = await notices_of_replacement(call.store, notes)
    opening += "".join(f"{inert(note.path)} was {replaced[note.id]}\n" for note in notes if replaced[note.id])
    if call.project:
        opening += f'This chat is in the project "{inert(call.project)}".\n'
    opening = shorten(opening, reply.max_bytes * 2 // 3)
    hint = await current_hint(call, reply.max_bytes - byte_length(opening))
    return Verbatim(shorten(opening + hint, reply.max_bytes, tail_share=0.5))


async def _candidates(call: Call, chats: Chats, wanted: str, project: NamedProject | None) -> Candidates:
    may_be_name = wanted.isprintable() and byte_length(wanted) <= MOST_NAME_BYTES
    if may_be_name and (named := await plain.find_earlier(call, wanted)):
        return Candidates([chats.latest_of(named)])
    choices = [thread for thread in chats.choices if thread.name != call.name or thread.parent_id]
    if project:
        members = set(await call.store.threads.ids(call.access.owner, project=project.place))
        choices = [thread for thread in choices if thread.id in members]
    return await find_chat(call.access, chats, choices, wanted)


def _picked_up(likeliest: list[Thread]) -> str:
    chosen, *others = likeliest[: 1 + _OTHERS_NAMED]
    rivals = ", ".join(f'"{inert(one.title or one.name)}"' for one in others)
    return (
        f'Picked up "{inert(chosen.title or chosen.name)}", last saved {when(chosen.updated_at)}. Tell the user which '
        "chat this is. If they meant another, call again with its subject; picking up changes nothing."
        f"{rivals and f' Other chats: {rivals}.'}\n"
    )


async def _offer(reply: Reply, found: Candidates, room: int | None = None) -> str:
    everything = show_call("list_history", scope="all")
    if not found.threads:
        return f"No earlier chat was saved. {everything} lists the threads of other clients too."
    heading = (
        f"Nothing was picked up: {found.doubt}. "
        f"If one of these clearly fits, call {show_call('thread_hint', continue_from='THREAD')}; "
        "else ask the user to choose, by title, time and last state."
    )
    lines = await choice_lines(reply.call.access, found.threads[:_CHOICES_SHOWN], reply.call.name)
    return paged(heading, lines, room or reply.room, lambda _: everything, more=len(found.threads) > len(lines))


async def _take_up(call: Call, earlier: Thread) -> None:
    """The caller has saved nothing, so a wrong pick that it made before leaves no trace."""
    async with call.writing() as thread:
        if earlier.project or thread.parent_id:
            thread.project, thread.remote = earlier.project, earlier.remote
        thread.parent_id = thread.relation = None
        await call.store.threads.save(thread)
        await plain.take_over(call, earlier)


async def _join(call: Call, project: NamedProject, *, has_saved: bool) -> None:
    async with call.writing() as thread:
        if thread.project == project.place or (project.remote and thread.remote == project.remote):
            return
        if thread.mode != "chat" or (thread.project and has_saved):  # what it shared would move with it
            raise RethreadError(
                f"{thread.name!r} keeps the project that it has. Leave `thread` out to go on in {project.name!r}."
            )
        thread.project, thread.remote = project.place, project.remote
        await call.store.threads.save(thread)
