"""A provider's own compaction: asking for one, and giving a hint to one that came unasked."""

from msgspec.structs import replace

from ...clients.messages.provider import Compacted, Provider
from ...clients.messages.reading import Message, read_message
from ...clients.messages.steps import steps_of
from ...clients.messages.writing import text_message
from ...compaction.hint import HINT_MARK, HintFacts
from ...compaction.ledger.state import flag_summary
from ...compaction.summariser.settings import SummaryFailed
from ...storage.items import Selection
from ...storage.records import Compaction, NewItem, Span, Thread
from ..calls.call import Call
from .budget import budget_of
from .current import current_messages, items_since
from .hint import hint_facts
from .next_window import compacted_tokens, fitting_hint, room_for, writer_for
from .originals import Originals
from .summary import fitting_recap, summarise_window


async def summarise_remotely(
    call: Call, thread: Thread, facts: HintFacts, room: int, provider: Provider
) -> tuple[Compacted | None, str, str]:
    """The provider's compaction unless it failed, a summary that any model can read, and a remark."""
    count, packer = call.access.tokens.count, call.store.packer
    try:
        compacted = await _ask(call, provider, room)
    except SummaryFailed as failure:
        summary, remark = await summarise_window(call, thread, facts, room)
        failed = packer.clean(f"{provider.name} did not compact ({failure}), so a local summary stands in.")[0]
        return None, summary, f"{failed} {remark}".strip()
    items = (item for message in compacted.messages for item in read_message(message))
    summary = "\n\n".join(item.text for item in items if item.kind == "summary")
    is_usable = summary and count(flag_summary(summary, facts.ledger)) <= room // 3
    return compacted, summary if is_usable else fitting_recap(call, thread, facts, room), ""


async def _ask(call: Call, provider: Provider, room: int) -> Compacted:
    def clean(text: str) -> str:
        return call.store.packer.clean(text)[0]

    # What comes back is stored and cannot be redacted, so the window goes without the secrets that memory holds.
    compacted = await provider.compact(await current_messages(replace(call, originals=Originals())), clean)
    compacted = replace(compacted, messages=[message for message in compacted.messages if not _is_hint(message)])
    if any(clean(item.text) != item.text for message in compacted.messages for item in read_message(message)):
        raise SummaryFailed("its reply holds a secret")
    if compacted_tokens(compacted, call.access.tokens.count) > room // 2:
        raise SummaryFailed("its reply is too long for the window")
    return compacted


def _is_hint(message: Message) -> bool:
    """OpenAI keeps the user's messages, and takes the last window's hint for one."""
    return message.get("role") == "user" and read_message(message)[0].text.startswith(HINT_MARK)


async def add_due_hint(call: Call) -> list[Message]:
    """Store the hint of a window that the provider began unasked, once no call waits for its result."""
    if not call.thread or not await _lacks_hint(call, call.thread):
        return []
    count = call.access.tokens.count
    async with call.writing() as thread:
        if not await _lacks_hint(call, thread):
            return []
        room = await room_for(call, await budget_of(call, thread), count)
        hint = fitting_hint(await hint_facts(call), room, "summary", count)
        events = call.store.packer.prepare([NewItem("system", "hint", hint, from_rethread=True)])
        await call.store.ingest.append(thread, events)
    return [text_message("user", hint, writer_for(call).dialect)]


async def _lacks_hint(call: Call, thread: Thread) -> bool:
    start = await call.store.threads.opening_in_force(thread) if thread.window > 1 else None
    if not start or start.strategy != Compaction().strategy:
        return False
    hints = Selection(after=start.after_item, role="system", kinds=("hint",), rewound=False)
    if await call.store.items.select([Span(thread)], hints, limit=1):
        return False
    steps = steps_of(await items_since(call, thread, start))
    return bool(steps) and steps[-1].is_complete
