"""The user's own words, where Codex records them as something other than a plain message."""

import re
from typing import Any

from ..content import parse_arguments, text_of

# The editor extension and the app put open files, selections and attachments first, each under a heading.
_WRAPPER = re.compile(r"\s*# [^\n]*:\r?(?=\n).*\n## My request(?: for Codex)?:", re.DOTALL)
_TYPED_ANSWER_OPENS = "user_note: "


def unwrapped(prompt: str) -> tuple[str, str]:
    """What the user typed, and what was put before it."""
    wrapper = _WRAPPER.match(prompt)
    return (prompt[wrapper.end() :].strip(), wrapper[0]) if wrapper else (prompt, "")


def answers_in(output: str) -> str:
    """What the user picked or typed in reply to request_user_input."""
    answers: list[Any] = []
    match parse_arguments(output):
        case {"answers": dict(by_question)}:
            answers = [answer for reply in by_question.values() for answer in reply["answers"]]
    return text_of([text_of(answer).removeprefix(_TYPED_ANSWER_OPENS) for answer in answers])
