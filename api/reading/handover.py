"""What the model was given after a compaction, and what of the window before was left out."""

from msgspec import Struct

from ...compaction.recap.selection import Excerpt
from ...compaction.text import ELLIPSIS, inert
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Kind
from ..calls.call import Call
from ..history.items import ItemView, view_item
from ..history.notices import Notices
from ..history.timeline import WindowView
from .links import LinkedLine, linked_lines

_CHARACTERS_SHOWN = 100_000
_RECAP_BYTES = 6_000


class Given(Struct, frozen=True):
    item: ItemView  # without its text
    lines: list[LinkedLine]


class Handover(Struct, frozen=True):
    hint: Given | None
    summary: Given | None
    is_hint_late: bool  # the model had already started work
    left_out: list[Excerpt]  # of a recap of the window before, the lines that neither of those quotes


async def handover(call: Call, window: WindowView) -> Handover:
    items, own, notices, (first, last) = call.store.items, call.lineage[:1], Notices(call), window.ids

    async def opening(kind: Kind) -> Given | None:
        for item in await items.select(own, Selection.between(first, last, role="system", kinds=(kind,)), limit=1):
            lines = await linked_lines(call, item.head(_CHARACTERS_SHOWN), given_at=item.at)
            return Given(await view_item(item, own[0].thread, notices, 0), lines)
        return None

    hint, summary = await opening("hint"), await opening("summary")
    work = Selection(after=first - 1, before=hint.item.id if hint else LARGEST_ID, role="assistant")
    is_late = bool(hint and await items.select_ids(own, work, limit=1))
    lines = [line for given in (hint, summary) if given for line in given.lines]
    return Handover(hint, summary, is_late, await _left_out(call, window.number - 1, lines))


async def _left_out(call: Call, window: int, given: list[LinkedLine]) -> list[Excerpt]:
    recap = (await call.access.conversations.conversation(call.lineage, window)).recap(_RECAP_BYTES)
    cited = {line.excerpt_of for line in given}
    text = inert("\n".join("".join(part.text for part in line.parts) for line in given))
    return [line for line in recap.lines if line.id not in cited and line.text.strip(ELLIPSIS) not in text]
