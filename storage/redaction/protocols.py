"""Credentials at their fixed places in URLs, HTTP headers, SQL and the commands that log in."""

from collections.abc import Iterator
from functools import partial

from .assignments import value_at
from .names import Secrecy
from .rules import QUOTE, Finder, Secret, before, regex, starts_word
from .values import Setting, is_secret, looks_random

HEADERS = ("authorization", "cookie")

_HEADER_SIGN = rf"(?:{QUOTE}\]?)?[ ]?(?:=>|[:=,])[ ]{{0,8}}\[?{QUOTE}?"
_SCHEME = r"(?i:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|dpop)"
_CREDENTIAL = r"[\w+/.~:|-]"
_USER_INFO = (
    r"""(?P<user>[^\s:/?#"'`<>\\\[]{0,256})"""
    r"""(?::(?P<password>(?:[^\s/"'`<>\\]{1,256}|[A-Za-z0-9+/=]{16,128})))?@[\w\[${]"""
)
_USER_OPTION = rf"""[ =]?{QUOTE}?[^\s:"'\\]{{0,128}}:(?P<password>[^\s"'`\\]{{1,256}})"""
_COOKIE = r"""[ ]?(?P<name>[\w.$-]{1,80})=(?P<value>[^\s;,"'`\\]{0,4096})(?P<more>;)?"""
_COOKIE_ATTRIBUTES = ("domain", "expires", "max-age", "path", "samesite")
_COMMAND_END = r"\n(?<!\\\n)(?<!\\\r\n)| && | \| |; (?![\w-]+=)"


def _find_in_url(text: str, _start: int, end: int) -> Iterator[Secret]:
    found = regex(_USER_INFO).match(text, end)
    if not found:
        return
    if len(found["user"]) >= 20 and is_secret(found["user"], Secrecy.POSSIBLE, Setting.CONFIG):
        yield Secret(*found.span("user"), "secret")
    password = found["password"] or ""
    # In `host:80?to=me@example.org` the colon starts a port.
    if regex(r"\d+[?#,/]|x-oauth-basic").match(password) or ("/" in password and not looks_random(password)):
        return
    if is_secret(password, Secrecy.PASSWORD, Setting.CONFIG):
        yield Secret(*found.span("password"), "password")


def _find_signature(text: str, _start: int, end: int) -> Iterator[Secret]:
    return value_at(text, end, Secrecy.POSSIBLE, Setting.CONFIG)


def _find_before_address(text: str, start: int, _end: int) -> Iterator[Secret]:
    """Go's MySQL driver writes `user:password@tcp(host)`."""
    found = regex(r"""\w:([^\s:"'`]{1,128})\Z""").search(text, max(0, start - 130), start)
    if found and is_secret(found[1], Secrecy.PASSWORD, Setting.CONFIG):
        yield Secret(*found.span(1), "password")


def _find_in_pair(text: str, _start: int, end: int) -> Iterator[Secret]:
    if user := regex(rf"""{QUOTE}[^\s"'\\]{{0,128}}{QUOTE}, ?(?={QUOTE})""").match(text, end):
        yield from value_at(text, user.end(), Secrecy.PASSWORD, Setting.STRING)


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
    line = regex(_COMMAND_END).split(before(text, position, 400))[-1]
    return regex(rf"(?:{command})(?:\.exe)?(?: |\Z)").search(line) is not None


def _find_user_option(text: str, start: int, end: int) -> Iterator[Secret]:
    found = regex(_USER_OPTION).match(text, end)
    if not found or not _follows("curl", text, start):
        return
    if is_secret(found["password"], Secrecy.PASSWORD, Setting.CONFIG):
        yield Secret(*found.span("password"), "password")


def _find_option(command: str, text: str, start: int, end: int) -> Iterator[Secret]:
    """Options such as `-p`, which take a password in some commands only."""
    if text[start:end].islower() and _follows(command, text, start):
        yield from value_at(text, end, Secrecy.PASSWORD, Setting.CONFIG)


def _find_cookie_option(text: str, start: int, end: int) -> Iterator[Secret]:
    if (quote := regex(QUOTE + "?").match(text, end)) and _follows("curl", text, start):
        yield from _cookies_at(text, quote.end())


def _find_identified_by(text: str, start: int, end: int) -> Iterator[Secret]:
    if starts_word(text, start) and text.startswith("'", end) and "@" in before(text, start, 40):
        yield from value_at(text, end, Secrecy.PASSWORD, Setting.STRING)


FINDERS: dict[str, Finder] = {
    "://": _find_in_url,
    "&sig=": _find_signature,
    "x-amz-signature=": _find_signature,
    "x-goog-signature=": _find_signature,
    "@tcp(": _find_before_address,
    "auth=(": _find_in_pair,
    "basicauth(": _find_in_pair,
    "authorization": _find_authorization,
    "bearer ": _find_bearer,
    "cookie": _find_cookies,
    " -b ": _find_cookie_option,
    " -u": _find_user_option,
    " --user": _find_user_option,
    " --proxy-user": _find_user_option,
    " -p": partial(_find_option, "mysql(?:dump|admin)?|mariadb"),
    " -p ": partial(_find_option, r"sshpass(?= *\Z)|(?:docker|podman|az|oc) login|mongosh"),
    " -a ": partial(_find_option, "redis-cli"),
    "identified by ": _find_identified_by,
}
