"""`record_decision`."""

from ...compaction.ledger.state import describe
from ...compaction.text import one_line, shorten
from ...storage.records import DecisionKind
from ..calls.call import Call
from ..history.decisions import decide
from .reply import Reply


async def record_decision(
    call: Call, reply: Reply, kind: DecisionKind, target: str, text: str = "", source: str | int | None = None
) -> str:
    entry = await decide(call, kind, target, text, source)
    label, recorded = describe(entry)
    return shorten(f"Recorded. {label}: {one_line(recorded)}", reply.room)
