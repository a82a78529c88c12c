"""`record_decision`."""

from ...compaction.ledger.state import describe
from ...compaction.text import one_line, shorten
from ...storage.records import DecisionKind, Scope
from ..calls.call import Call
from ..history.decisions import decide
from ..projects.recording import Recorded, record_rule
from .reply import Reply


async def record_decision(
    call: Call,
    reply: Reply,
    kind: DecisionKind,
    target: str,
    text: str = "",
    source: str | int | None = None,
    scope: Scope = "thread",
) -> str:
    if scope == "project":
        return shorten(_rule_recorded(call, await record_rule(call, kind, target, text, source)), reply.room)
    entry = await decide(call, kind, target, text, source)
    label, recorded = describe(entry)
    return shorten(f"Recorded. {label}: {one_line(recorded)}", reply.room)


def _rule_recorded(call: Call, recorded: Recorded) -> str:
    rule = recorded.rule
    if rule.status == "proposed":
        accept = f"rethread rules accept {rule.id}"
        if recorded.may_ask:
            return (
                "Proposed, and not yet in force, since those words may be pasted or a passing remark. Ask the user: "
                f'Shall I make "{rule.text}" a rule of this project?\nIf they agree, call again with their answer as '
                f"`source`. They can also run `{accept}` themselves."
            )
        how = f"in `rethread ui`, or with `{accept}`"
        if call.access.request.remote:
            how = f"on the server with `{accept} --owner={call.access.owner}`, or on a synced machine with `{accept}`"
        return (
            f'Proposed, and not yet in force: "{rule.text}"\nThe user\'s words are only reported here, so tell them '
            f"to accept it {how}."
        )
    if rule.status == "lifted":
        return f'Recorded. Project rule {rule.id} is lifted: "{rule.text}"'
    lines = [f'Recorded. Project rule {rule.id} holds in every thread, in the user\'s words: "{rule.text}"']
    if recorded.replaced:
        lines.append(f'It replaces: "{recorded.replaced}"')
    lines += [f'Rule {other.id} holds too, until the user lifts it: "{other.text}"' for other in recorded.related]
    return "\n".join(lines)
