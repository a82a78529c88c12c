"""Credentials at their fixed places in URLs, HTTP headers and the commands that send them."""

import re
from collections.abc import Iterator

from .assignments import value_at
from .logins import follows, password_at, word_at
from .names import Secrecy
from .rules import NEWLINE, QUOTE, Finder, Secret, before, regex
from .values import Setting, is_secret, looks_random

HEADERS = ("authorization", "cookie")

_HEADER_SIGN = rf"(?:{QUOTE}\]?)?[ ]?(?:=>|[:=,])[ ]{{0,8}}\[?{QUOTE}?"
_SCHEME = r"(?i:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|dpop)"
_CREDENTIAL = r"[\w+/.~:|-]"
_USER_INFO = (
    r"""(?P<user>[^\s:/?#"'`<>\\\[]{0,256})"""
    r"""(?::(?P<password>(?:[^\s/"'`<>\\]{1,256}|[A-Za-z0-9+/=]{16,128})))?@[\w\[${]"""
)
# A database's path is only a name, so an @ after a slash still ends the password. On the web it is often a path's.
_DATABASE = r"(?:postgres(?:ql)?|mysql|mariadb|mssql|mongodb|rediss?|amqps?|smtps?|clickhouse)(?:\+\w+)?\Z"
_DATABASE_USER_INFO = (
    r"""[^\s:/?#@"'`<>\\\[]{0,256}:(?!\d+[?#,/])"""
    r"""(?P<password>(?:(?![?&;]\w+=|://|</|[,|;][\w.+-]*+@[\w-]+\.)[^\s"'`\\]){1,256})@[\w\[${]"""
)
_COOKIE = r"""[ ]?(?P<name>[\w.$-]{1,80})=(?P<value>[^\s;,"'`\\]{0,4096})(?P<more>;)?"""
_COOKIE_ATTRIBUTES = ("domain", "expires", "max-age", "path", "samesite")
_LONGEST_WEB_KEY = 4000


def _find_in_url(text: str, start: int, end: int) -> Iterator[Secret]:
    if not text.endswith(("https", "http"), 0, start) and regex(_DATABASE).search(before(text, start, 32)):
        yield from _password_in(regex(_DATABASE_USER_INFO).match(text, end))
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
    return _password_in(regex(r"""\w:([^\s:"'`]{1,128})\Z""").search(text, max(0, start - 130), start))


def _find_in_pair(text: str, _start: int, end: int) -> Iterator[Secret]:
    if user := regex(rf"""{QUOTE}(?!anonymous)[^\s"'\\]{{0,128}}{QUOTE}, ?(?={QUOTE})""").match(text, end):
        yield from value_at(text, user.end(), Secrecy.PASSWORD, Setting.STRING)


def _find_after_user(text: str, _start: int, end: int) -> Iterator[Secret]:
    """Oracle's tools take `user/password@host`."""
    return _password_in(regex(r"(?:-\w+ )?\w{1,64}/([^\s@]{1,128})@").match(text, end))


def _find_in_pgpass(text: str, _start: int, end: int) -> Iterator[Secret]:
    """A line of `.pgpass` is `host:port:database:user:password`."""
    line = rf"""(?:\*|[A-Za-z][\w-]{{0,63}}):[A-Za-z][\w.-]{{0,63}}:([^\s:"'\\]{{1,128}})(?:\Z|{NEWLINE}|{QUOTE})"""
    return _password_in(regex(line).match(text, end))


def _find_piped(text: str, start: int, _end: int) -> Iterator[Secret]:
    """What `echo` hands to a command that reads a password from its input."""
    user = r"(?:\w{1,32}:)?"
    echo = rf"""echo (?:-n )?{QUOTE}?{user}([^\s"'`\\]{{1,200}}){QUOTE}? ?\|[^|\n;&]{{0,160}}\Z"""
    if text[start : start + 7].lower() != "sudo -s" or text.startswith("sudo -S", start):
        yield from _password_in(regex(echo).search(text, max(0, start - 400), start))


def _password_in(found: re.Match[str] | None) -> Iterator[Secret]:
    if found and is_secret(found[1], Secrecy.PASSWORD, Setting.CONFIG):
        yield Secret(*found.span(1), "password")


def _find_in_web_key(text: str, start: int, _end: int) -> Iterator[Secret]:
    """The private members of a JSON Web Key."""
    member = rf"(?:\"(?:[dpqk]|d[pq]|qi){QUOTE}): ?{QUOTE}([\w-]{{22,}})"
    stop = text.find("}", start, start + _LONGEST_WEB_KEY)
    if stop >= 0 and text.find('"kty', start + 1, stop) < 0:
        opening = text.rfind("{", max(0, start - _LONGEST_WEB_KEY), start)
        for found in regex(member).finditer(text, start if opening < 0 else opening, stop):
            yield Secret(*found.span(1), "private key")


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


def _find_user_option(text: str, start: int, end: int) -> Iterator[Secret]:
    login = word_at(text, end + text.startswith((" ", "="), end))
    if not login or ":" not in login["value"] or not follows("curl", text, start):
        return
    if not (password := login["value"].partition(":")[2]):
        yield from password_at(text, login.end("value")) if login.end("value") == login.end() else ()
    elif is_secret(password, Secrecy.PASSWORD, Setting.LOGIN):
        yield Secret(login.end("value") - len(password), login.end("value"), "password")


def _find_cookie_option(text: str, start: int, end: int) -> Iterator[Secret]:
    if (quote := regex(QUOTE + "?").match(text, end)) and follows("curl", text, start):
        yield from _cookies_at(text, quote.end())


FINDERS: dict[str, Finder] = {
    "://": _find_in_url,
    ":\\/\\/": _find_in_url,
    "sqlplus ": _find_after_user,
    ":5432:": _find_in_pgpass,
    '"kty': _find_in_web_key,
    "&appid=": _find_signature,
    "infura.io/v3/": _find_signature,
    "alchemy.com/v2/": _find_signature,
    "wandb login ": _find_signature,
    "&sig=": _find_signature,
    "x-amz-signature=": _find_signature,
    "x-goog-signature=": _find_signature,
    "@tcp(": _find_before_address,
    "auth=(": _find_in_pair,
    "basicauth(": _find_in_pair,
    "login(": _find_in_pair,
    "sudo -s": _find_piped,
    "chpasswd": _find_piped,
    "--password-stdin": _find_piped,
    "authorization": _find_authorization,
    "bearer ": _find_bearer,
    "cookie": _find_cookies,
    " -b ": _find_cookie_option,
    " -u": _find_user_option,
    " --user": _find_user_option,
    " --proxy-user": _find_user_option,
}
