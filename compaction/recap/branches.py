"""Which git branch a command left checked out, as git itself reported it."""

import re

from .calls import Call

_NAME = r"([\w./+#-]{1,100})"
_REPORTED = re.compile(
    rf"^(?:On branch {_NAME}$|(?:Switched to (?:a new )?branch|Already on) '{_NAME}'"
    rf"|\[{_NAME} (?:\(root-commit\) )?[0-9a-f]{{7,}}\] |## {_NAME}\.\.\.\w+/)",
    re.MULTILINE,
)
_GIT = re.compile(r"\b(?:git (?!-C )|gh pr checkout)")
_SWITCH = re.compile(r"\b(?:git (?:checkout|switch)|gh pr checkout) (?!-- )")
UNKNOWN = "?"  # it may have changed, and git did not say to what


def branch_after(call: Call, output: str) -> str:
    """Empty if the call tells nothing of it."""
    if not _GIT.search(call.whole):
        return ""
    reported = _REPORTED.findall(output)
    return "".join(reported[-1]) if reported else UNKNOWN if _SWITCH.search(call.whole) else ""
