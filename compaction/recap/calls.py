"""A tool call as a recap tells it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...storage.bodies import show_arguments
from ...storage.calls.arguments import MOST_PATHS, read_request
from ...storage.calls.effects import Effect, effect_of, is_acting_tool, kind_of, strongest
from ...storage.calls.shell import Command, commands_in, unquoted
from ..text import inert, shorten
from .edits import changed_lines, defined_in

_TEXT_BYTES = 170
_WORD_BYTES = 80

_NUMBER = re.compile(r"\d+")


class Call(Struct, frozen=True):
    effect: Effect  # an action must not be repeated, a check passes or fails, and a run is any other program
    text: str  # of a script, only the commands that have that effect
    whole: str = ""  # all of a script, any part of which may be what failed
    subject: tuple[str, ...] = ()  # its program and operands, to know it when it is run again
    kind: tuple[str, ...] = ()  # its programs and their verbs, whatever they act on
    folder: str = ""
    changed: tuple[str, ...] = ()
    changed_first: tuple[str, ...] = ()  # before any program that may have failed
    defined: tuple[str, ...] = ()  # the functions and types that an edit adds
    hides_status: bool = False
    in_background: bool = False
    process: str = ""  # the running command that it waits for


def read_call(tool: str, arguments: Any) -> Call:
    request = read_request(tool, arguments)
    name, named, edited = request.name, request.named, request.edited
    if request.only_edits:
        return Call("edit", _brief([name, *edited]), changed=edited, defined=defined_in(changed_lines(arguments)))
    if request.script:
        call = _read_script(request.script, request.folder, in_background=request.in_background)
        return replace(call, changed=edited + call.changed) if edited else call
    values = [show_arguments(value)[:_TEXT_BYTES] for value in named.values() or [request.text]]
    if is_delegation := {"description", "prompt"} <= named.keys():
        values = [str(named["description"])]
    process = named.get("session_id")
    return Call(
        "action" if is_acting_tool(tool, request) else "run" if is_delegation else "look",
        _brief([name, *values]),
        subject=(name, *(value for value in values if " " not in value)),
        kind=(name,),
        process=str(process) if isinstance(process, int) else "",
    )


def _read_script(script: str, folder: str, *, in_background: bool) -> Call:
    commands = list(commands_in(script, folder))
    effects: list[Effect] = [effect_of(command, script) for command in commands]
    effect, harmless = strongest(effects), len(list(takewhile("look".__eq__, effects)))
    telling = [command for command, own in zip(commands, effects, strict=True) if own == effect]
    kinds = {
        tuple(_NUMBER.sub("", word) for word in command.words[:3]): command for command in telling
    }  # twenty replies need not all be shown
    text = _joined(kinds.values()) + f" (and {len(telling) - len(kinds)} like it)" * (len(kinds) < len(telling))
    whole = _joined(commands)
    is_awaited = any(command.program == "wait" for command in commands)
    return Call(
        effect,
        whole if effect == "look" else text,
        whole,
        subject=tuple(word for command in telling for word in command.words if not word.startswith("-")),
        kind=kind_of(telling),
        folder=telling[-1].folder if telling else folder,
        changed=_written(commands),
        changed_first=_written(commands[:harmless]),
        hides_status=any(command.hides_status for command in telling),
        in_background=in_background or (not is_awaited and any(command.ending == "&" for command in telling[-1:])),
    )


def _written(commands: Iterable[Command]) -> tuple[str, ...]:
    return tuple(islice((path for command in commands for path in command.written), MOST_PATHS))


def _joined(commands: Iterable[Command]) -> str:
    return _brief([word for command in commands for word in (*command.words, command.ending)][:-1]).replace(" ; ", "; ")


def _brief(words: Iterable[str]) -> str:
    shortened = (_brief_word(word[: 4 * _WORD_BYTES]) for word in islice(words, _TEXT_BYTES // 2))
    return shorten(" ".join(filter(None, shortened)), _TEXT_BYTES)


@lru_cache(maxsize=4096)  # commands are mostly made of the same words
def _brief_word(word: str) -> str:
    return shorten(inert(word), _WORD_BYTES, tail_share=0 if " " in unquoted(word) else 0.7)
