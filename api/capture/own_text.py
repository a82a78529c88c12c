"""Telling Rethread's own calls and texts from all else, since they only repeat what is stored."""

import re
from collections.abc import Iterator

from ...compaction.hint import HINT_BYTES, HINT_MARK
from ...compaction.opener import OPENER_MARK
from ...compaction.recap.conversation import RECAP_MARK
from ...storage.records import Kind, NewItem

SUMMARY_MARK = "[Rethread summary]"
REMINDER_MARK = "[Rethread]"

# Other servers have tools of these names too, so they are ours only when bare or under our server's name.
_NAMES = "(?:search|read|list|append)_history|(?:write|read)_note|record_decision|context_status|compact"
_TOOL = re.compile(rf"(?:(?:\A|(?:rethread|(?:\A|[_:])notes)[_./:-]+)(?:{_NAMES})|(?<![^_./:-])thread_hint)\Z")
_TOOL_IN_SCRIPT = re.compile(r"\btools\.(\w+)\(")

_OPERANDS = r"""(?:"[^"]*+"|'[^']*+'|>&|[^;&|\n"'])*+"""
_PIPELINE = re.compile(
    rf"""(?:cd\ {_OPERANDS}(?:&&|;|\n)\s*+)*+
    (?:\w+=[^\s;&|]*+\ )*+(?:[^\s;&|]*[/\\])?rethread(?:\.exe)?
    \ (?:search|show|hint|opener|recap|notes|threads|export|forget)\b{_OPERANDS}
    (?:\|\ *(?:head|tail|grep|rg|cat|cut|sed|awk|sort|uniq|wc|jq|less|tee)\b{_OPERANDS})*+""",
    re.VERBOSE,
)
_COMMAND = re.compile(rf"\s*+(?:{_PIPELINE.pattern}(?:[;&\n]|\|\||\Z)[&\s]*+)++", re.VERBOSE)

# A reply may be logged without the name of its tool, or under a name that the user gave our server.
_REPLY = re.compile(
    r'(?:(?:Nothing matches|thread ").*\n)?(?:#\d+|note) .*, \d{4}-\d\d-\d\d \d\d:\d\d, (?:window|.*offset) \d+'
)
_MARK_WITHIN = 600  # clients put a few lines of their own before our text

_HINT_START = re.escape(f'{HINT_MARK} Thread "')  # the mark alone may well be mentioned
_RECAP_START = rf"(?:^[ \t]*+|(?<=>))(?:{re.escape(RECAP_MARK)}|{re.escape(OPENER_MARK)})"
_RETELLING = re.compile(f"{_HINT_START}|{_RECAP_START}", re.MULTILINE)
_LAST_CALL = r'(?:Call first|keep a checkpoint): \w+\((?:"(?:\\.|[^"\\\n])*+"|[^")\n]){0,200}+\)'
_PASSAGE = re.compile(
    rf"""(?P<hint>
        (?:
            {_HINT_START}(?s:(?!{_HINT_START}).){{0,{HINT_BYTES}}}?(?-x:{_LAST_CALL})
            | (?:{_HINT_START}|{_RECAP_START}).*(?:\n[^\S\n]*+\S.*|\n\s*+\#\d+\ .*)*+  # to the paragraph's end
        )
        (?:\s*+^\[(?!Rethread).*\]\r?$)*+  # a reply's footer
        (?:\s*+^\#\d+\ (?:user|assistant|tool)\b.*:\r?\n(?s:.*))?  # the originals that `compact` keeps
    )
    | ^{re.escape(SUMMARY_MARK)}(?s:.*)
    | ^{re.escape(REMINDER_MARK)}(?:.*:(?:\n-\ .*)+|.*)""",
    re.VERBOSE | re.MULTILINE,
)


def is_own_call(call: NewItem) -> bool:
    """A command or a script is ours only if it runs nothing else, whose output would be lost to search."""
    if isinstance(call.arguments, dict):
        command = call.arguments.get("command") or call.arguments.get("cmd")
        if isinstance(command, str) and _COMMAND.fullmatch(command):
            return True
    elif call.tool == "exec" and isinstance(call.arguments, str):
        tools = _TOOL_IN_SCRIPT.findall(call.arguments)
        return bool(tools) and all(map(_TOOL.search, tools))
    return bool(_TOOL.search(call.tool or ""))


def is_own_reply(item: NewItem) -> bool:
    if item.kind == "result" and (_TOOL.search(item.tool or "") or _RETELLING.match(item.text)):
        return True
    return bool(_REPLY.match(item.text, 0, _MARK_WITHIN))


def kind_if_relayed(item: NewItem) -> Kind | None:
    """What a text is that a client put in the window, if it came from us."""
    opening = item.text[:_MARK_WITHIN]
    if _RETELLING.search(opening):
        return "hint"
    is_ours = opening.startswith((SUMMARY_MARK, REMINDER_MARK)) or (item.kind == "context" and REMINDER_MARK in opening)
    return "context" if is_ours else None


def own_passages(message: str) -> Iterator[tuple[int, int, Kind]]:
    """The start, end and kind of each text of ours within a message."""
    for found in _PASSAGE.finditer(message) if "[Rethread" in message else ():
        yield found.start(), found.end(), "hint" if found["hint"] else "context"
