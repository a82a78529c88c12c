"""Credentials at their fixed places in URLs, HTTP headers, SQL and the commands that log in."""

from collections.abc import Iterator
from functools import partial

from .assignments import value_at
from .rules import QUOTE, Finder, Secret, before, regex, starts_word
from .values import Secrecy, Setting, is_secret

HEADERS = ("authorization", "cookie")

_HEADER_SIGN = rf"(?:{QUOTE}\]?)?[ ]?(?:=>|[:=,])[ ]{{0,8}}\[?{QUOTE}?"
_SCHEME = r"(?i:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|dpop)"
_CREDENTIAL = r"[\w+/.~:|-]"
_USER_INFO = r"""(?P<user>[^\s:/?#"'`<>\\\[]{0,128})(?::(?P<password>[^\s/"'`<>\\]{1,256}))?@[\w\[${]"""
_COOKIE = r"""[ ]?(?P<name>[\w.$-]{1,80})=(?P<value>[^\s;,"'`\\]{0,4096})(?P<more>;)?"""
_COOKIE_ATTRIBUTES = ("domain", "expires", "max-age", "path", "samesite")
_SAME_COMMAND = r"\b(?:[^\n|;&]|\\\r?\n|(?<=\S)[;&](?=\S))*\Z"


def _find_in_url(text: str, _start: int, end: int) -> Iterator[Secret]:
    found = regex(_USER_INFO).match(text, end)
    if not found:
        return
    password = found["password"]
    # In `host:80?to=me@example.org` the colon starts a port.
    if password and not regex(r"\d+[?#,]").match(password):
        if is_secret(password, Secrecy.PASSWORD, Setting.CONFIG):
            yield Secret(*found.span("password"), "password")
    elif len(found["user"]) >= 20 and is_secret(found["user"], Secrecy.POSSIBLE, Setting.CONFIG):
        yield Secret(*found.span("user"), "secret")


def _find_authorization(text: str, _start: int, end: int) -> Iterator[Secret]:
    if header := regex(rf"{_HEADER_SIGN}(?P<scheme>{_SCHEME} +)?").match(text, end):
        secrecy = Secrecy.SECRET if header["scheme"] else Secrecy.POSSIBLE
        yield from _credential_at(text, header.end(), secrecy)


def _find_bearer(text: str, _start: int, end: int) -> Iterator[Secret]:
    return _credential_at(text, end, Secrecy.POSSIBLE)


def _credential_at(text: str, position: int, secrecy: Secrecy) -> Iterator[Secret]:
    head = regex(rf"{_CREDENTIAL}{{8,200}}+(?![(\[])").match(text, position)
    if not head:
        return
    in_header = secrecy is Secrecy.SECRET and not regex(r"[A-Za-z][a-z]{0,14}\.?").fullmatch(head[0])
    if is_secret(head[0], secrecy, Setting.CONFIG if in_header else Setting.CODE):
        whole = regex(rf"{_CREDENTIAL}+(?<![.:])=*").match(text, position) or head
        yield Secret(*whole.span(), "credential")


def _find_cookies(text: str, _start: int, end: int) -> Iterator[Secret]:
    header = regex(rf"{_HEADER_SIGN}| {QUOTE}").match(text, end)
    return _cookies_at(text, header.end()) if header else iter(())


def _cookies_at(text: str, position: int) -> Iterator[Secret]:
    while cookie := regex(_COOKIE).match(text, position):
        name = cookie["name"].lower()
        if name not in _COOKIE_ATTRIBUTES and is_secret(cookie["value"], Secrecy.SECRET, Setting.CODE):
            yield Secret(*cookie.span("value"), "cookie")
        # A cookie's name can be a cue too, and the rest is then read from there.
        if not cookie["more"] or "cookie" in cookie[0].lower():
            return
        position = cookie.end()


def _follows(command: str, text: str, position: int) -> bool:
    return regex(rf"(?:{command}){_SAME_COMMAND}").search(before(text, position, 400)) is not None


def _find_user_option(text: str, start: int, end: int) -> Iterator[Secret]:
    found = regex(rf"""[ =]?{QUOTE}?(?P<user>[^\s:"'\\]{{0,128}}):(?P<password>[^\s"'`\\]{{1,256}})""").match(
        text, end
    )
    if (
        found
        and is_secret(found["password"], Secrecy.PASSWORD, Setting.CONFIG)
        and _follows("curl", text, start)
    ):
        yield Secret(*found.span("password"), "password")


def _find_short_option(command: str, text: str, start: int, end: int) -> Iterator[Secret]:
    """Options such as `-p`, which take a password in some commands only."""
    spaced = text.startswith(" ", end)
    if text[start:end].islower() and _follows(
        command if spaced else f"{command}|mysql\\w*|mariadb", text, start
    ):
        yield from value_at(text, end + spaced, Secrecy.PASSWORD, Setting.CONFIG)


def _find_cookie_option(text: str, start: int, end: int) -> Iterator[Secret]:
    if (quote := regex(QUOTE + "?").match(text, end)) and _follows("curl", text, start):
        yield from _cookies_at(text, quote.end())


def _find_identified_by(text: str, start: int, end: int) -> Iterator[Secret]:
    if starts_word(text, start) and text.startswith("'", end) and "@" in before(text, start, 40):
        yield from value_at(text, end, Secrecy.PASSWORD, Setting.STRING)


FINDERS: dict[str, Finder] = {
    "://": _find_in_url,
    "authorization": _find_authorization,
    "bearer ": _find_bearer,
    "cookie": _find_cookies,
    " -b ": _find_cookie_option,
    " -u": _find_user_option,
    " --user": _find_user_option,
    " --proxy-user": _find_user_option,
    " -p": partial(_find_short_option, r"sshpass(?= *\Z)|(?:docker|podman|az|oc) login|mongosh"),
    "identified by ": _find_identified_by,
}
