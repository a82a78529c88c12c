"""Values that are secret because of the name they are given, in configuration, commands and code."""

from collections.abc import Iterator

from .rules import ESCAPE, NEWLINE, QUOTE, Finder, Secret, before, regex
from .values import VARIANT, Secrecy, Setting, is_secret, secrecy_of

_TYPE = r"(?::[ ]?&?(?:str|[Ss]tring|SecretStr|Optional\[str\]|str \| None)|[ ]string)"
_LINK = (
    rf"(?P<variant>{VARIANT})(?:"
    rf"(?:{QUOTE}\]?|\*\*)?{_TYPE}?(?P<sign>[ \t]{{0,40}}(?:=>|[:?]=|=(?![=~])|:(?![:-])|：)(?:\*\* )?[ \t]{{0,40}})"
    rf"|(?P<entry>{QUOTE}?,?(?:{NEWLINE}|[\s\d→]){{1,40}}{QUOTE}?[Vv]alue{QUOTE}?[:=] ?)"
    rf"|(?P<default>:-)|(?P<argument>{QUOTE}(?:, ?|\)? (?:or|\|\||\?\?) )(?={QUOTE}))"
    r"|(?P<element>>)|(?P<space> is:? | {1,8}))"
)
_QUOTED = rf"[bru]?(?P<quote>{QUOTE})(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\\n])){{0,4096}})(?P=quote)"
_TO_SPACE = r"""(?:[^\s"'`\\\x1b]|\\(?![\\nrtu"'\s]))"""
_TO_PUNCTUATION = r"""[^\s"'`\\,;&<>)}\]\x00-\x1f\x7f-\U0010ffff]"""
_JUDGED = 200

# A name that opens its line may have a line number, a file name, a diff mark or a keyword before it.
_LINE_START = rf"(?:\A|{NEWLINE}|\d[\t→:]|\\t)[ \t#+>-]*(?:export |set |ENV |ARG )?\Z"
_LINE_END = rf"""[ \t]*(?:\Z|{NEWLINE}|[ ]\#)"""
_SPACED_SETTING = r"(?:\bENV|\bsetx|\bsetenv|\bset(?: -\w+)?|\blogin \S+)\s+\Z"


def value_at(text: str, position: int, secrecy: Secrecy, setting: Setting) -> Iterator[Secret]:
    """The quoted or bare value that starts here, if it is a secret."""
    if quoted := regex(_QUOTED).match(text, position):
        if is_secret(quoted["value"], secrecy, Setting.STRING if setting is Setting.CODE else setting):
            yield Secret(*quoted.span("value"), secrecy.kind)
    else:
        yield from _bare_value_at(text, position, _TO_PUNCTUATION, secrecy, setting)


def _bare_value_at(
    text: str, position: int, character: str, secrecy: Secrecy, setting: Setting
) -> Iterator[Secret]:
    # A quote that never closes is a value that was cut off.
    pattern = regex(rf"(?:{QUOTE}(?=\w))?(?P<value>{character}+)")
    head = pattern.match(text, position, position + _JUDGED)
    if head and is_secret(head["value"].rstrip(".,;"), secrecy, setting):
        whole = pattern.match(text, position) or head
        start = whole.start("value")
        yield Secret(start, start + len(whole["value"].rstrip(".,;")), secrecy.kind)


def _find_assigned(text: str, start: int, end: int) -> Iterator[Secret]:
    link = regex(_LINK).match(text, end)
    if not link or not regex(r"\S{4}|[\"'\\]").match(text, link.end()):
        return
    lead, name = _split_name(before(text, end, 120))
    secrecy = secrecy_of(name + link["variant"]) or (Secrecy.POSSIBLE if lead.endswith(("?", "&")) else None)
    if not secrecy:
        return
    position = link.end()
    if link["sign"]:
        yield from _after_sign(text, position, lead, name, link["sign"], secrecy)
    elif link["space"]:
        yield from _after_space(text, position, lead, name, secrecy)
    elif link["element"]:
        if lead.endswith("<") and regex(r"[^<\s]{1,200}</").match(text, position):
            yield from value_at(text, position, secrecy, Setting.STRING)
    elif link["argument"]:
        if name.startswith("--") or regex(
            r"(?i:env|environ|header|property|\.set|\.get)[.(\[\\\"']*\Z"
        ).search(lead):
            yield from value_at(text, position, secrecy, Setting.STRING)
    else:
        yield from value_at(text, position, secrecy, Setting.CONFIG if name.isupper() else Setting.STRING)


def _split_name(text: str) -> tuple[str, str]:
    """What leads up to the name that ends this text, and the name."""
    name = regex(r"[\w.-]*").match(text[::-1])
    start = len(text) - (name.end() if name else 0)
    if start and (escape := regex(ESCAPE).match(text, start - 1)):
        start = escape.end()
    return text[:start], text[start:]


def _after_sign(
    text: str, position: int, lead: str, name: str, sign: str, secrecy: Secrecy
) -> Iterator[Secret]:
    opens_line = regex(_LINE_START).search(lead) is not None
    is_variable = name.isupper() and sign == "="
    if name == "PWD" and not lead.endswith(";"):
        return
    if secrecy is Secrecy.POSSIBLE and is_variable and "TOKEN" in name:
        secrecy = Secrecy.SECRET
    if regex(rf"[bru]?{QUOTE}").match(text, position):
        yield from value_at(text, position, secrecy, Setting.CONFIG if is_variable else Setting.STRING)
        return
    rest = regex(rf"({_TO_SPACE}{{1,{_JUDGED}}})({_LINE_END})?").match(text, position)
    if not rest:
        return
    fills_line = opens_line and rest[2] is not None and not rest[1].endswith((",", ";", ")"))
    if sign == "=":
        in_address = lead.endswith((";", "?", "&")) or name.startswith("-")
        unindented = fills_line and not lead.endswith("  ")
        is_literal = in_address or unindented or (is_variable and not rest[1].endswith((",", ")")))
    else:
        is_yaml = fills_line and sign.startswith(": ") and secrecy is Secrecy.PASSWORD
        is_literal = is_yaml and regex(r"[a-z-]+").fullmatch(rest[1]) is not None
    # Even there, `self.password` and `read()` are code.
    if regex(r"[a-z_]+(?:\.[A-Za-z_]+)+\W*\Z|[A-Za-z_][\w.]*[(\[](?:\Z|.*[,)\]]\Z)").match(rest[1]):
        return
    character = _TO_SPACE if fills_line else _TO_PUNCTUATION
    yield from _bare_value_at(
        text, position, character, secrecy, Setting.CONFIG if is_literal else Setting.CODE
    )


def _after_space(text: str, position: int, lead: str, name: str, secrecy: Secrecy) -> Iterator[Secret]:
    """Mostly prose, so the value must say more for itself."""
    if name.startswith("--") or regex(_SPACED_SETTING).search(lead[-60:]):
        yield from value_at(text, position, secrecy, Setting.CODE)
    elif name == "PASSWORD" and text.startswith("'", position):
        yield from value_at(text, position, secrecy, Setting.STRING)
    elif regex(r" is:? \Z").search(before(text, position, 5)):
        for secret in value_at(text, position, secrecy, Setting.CODE):
            if regex(r"[A-Za-z]\S*\d|\d\S*[A-Z]").search(text, secret.start, secret.start + 40):
                yield secret


_CUES = "password passwd passphrase pass pwd secret token key credential credentials auth _pat"

FINDERS: dict[str, Finder] = dict.fromkeys(_CUES.split(), _find_assigned)
