"""Credentials at their fixed places in URLs, HTTP headers and the commands that send them."""

from collections.abc import Iterator
from functools import partial

from .assignments import value_at
from .logins import follows, password_at, word_at
from .names import Secrecy
from .rules import NEWLINE, QUOTE, Finders, Secret, before, regex
from .values import Context, is_secret, looks_random, secret_in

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
_ORACLE_LOGIN = r"(?:-\w+ )?\w{1,64}/([^\s@]{1,128})@"  # user/password@host
_GO_MYSQL_LOGIN = r"""\w:([^\s:"'`]{1,128})(?i:@tcp\()\Z"""  # user:password@tcp(host)
# The rest of host:port:database:user:password.
_PGPASS = rf"""(?:\*|[A-Za-z][\w-]{{0,63}}):[A-Za-z][\w.-]{{0,63}}:([^\s:"'\\]{{1,128}})(?:\Z|{NEWLINE}|{QUOTE})"""
# What `echo` hands to a command that reads a password from its input.
_PIPED = (
    rf"""echo (?:-n )?{QUOTE}?(?:\w{{1,32}}:)?([^\s"'`\\]{{1,200}}){QUOTE}? ?\|[^|\n;&]{{0,160}}"""
    r"(?:sudo -S|(?i:chpasswd|--password-stdin))\Z"
)
_COOKIE = r"""[ ]?(?P<name>[\w.$-]{1,80})=(?P<value>[^\s;,"'`\\]{0,4096})(?P<more>;)?"""
_COOKIE_ATTRIBUTES = ("domain", "expires", "max-age", "path", "samesite")
_BEFORE_SIGNATURE = ("&sig=", "x-amz-signature=", "x-goog-signature=")
_LONGEST_WEB_KEY = 4000


def _find_in_url(text: str, start: int, end: int) -> Iterator[Secret]:
    if not text.endswith(("https", "http"), 0, start) and regex(_DATABASE).search(before(text, start, 32)):
        yield from _password_after(_DATABASE_USER_INFO, text, start, end)
    found = regex(_USER_INFO).match(text, end)
    if not found:
        return
    if len(found["user"]) >= 20:
        yield from secret_in(found, "user", Secrecy.POSSIBLE, Context.CONFIG)
    # In `host:80?to=me@example.org` the colon starts a port.
    is_password = (password := found["password"]) and not regex(r"\d+[?#,/]|x-oauth-basic").match(password)
    if is_password and ("/" not in password or looks_random(password)):
        yield from secret_in(found, "password", Secrecy.PASSWORD, Context.CONFIG)


def _find_key(text: str, _start: int, end: int) -> Iterator[Secret]:
    return value_at(text, end, Secrecy.POSSIBLE, Context.CONFIG)


def _find_in_pair(text: str, _start: int, end: int) -> Iterator[Secret]:
    if user := regex(rf"""{QUOTE}(?!anonymous)[^\s"'\\]{{0,128}}{QUOTE}, ?(?={QUOTE})""").match(text, end):
        yield from value_at(text, user.end(), Secrecy.PASSWORD, Context.STRING)


def _password_after(pattern: str, text: str, _start: int, end: int) -> Iterator[Secret]:
    return secret_in(regex(pattern).match(text, end), 1, Secrecy.PASSWORD, Context.CONFIG)


def _password_before(pattern: str, reach: int, text: str, start: int, end: int) -> Iterator[Secret]:
    """The pattern ends with the keyword."""
    return secret_in(regex(pattern).search(text, max(0, start - reach), end), 1, Secrecy.PASSWORD, Context.CONFIG)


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
    if is_secret(head[0], secrecy, Context.CONFIG if in_header else Context.CODE):
        whole = regex(rf"{_CREDENTIAL}+(?<![.:])=*").match(text, position) or head
        yield Secret(*whole.span(), "credential")


def _find_cookies(text: str, _start: int, end: int) -> Iterator[Secret]:
    header = regex(rf"{_HEADER_SIGN}| {QUOTE}").match(text, end)
    return _cookies_at(text, header.end()) if header else iter(())


def _cookies_at(text: str, position: int) -> Iterator[Secret]:
    while cookie := regex(_COOKIE).match(text, position):
        name = cookie["name"].lower()
        if name not in _COOKIE_ATTRIBUTES and is_secret(cookie["value"], Secrecy.SECRET, Context.CODE):
            yield Secret(*cookie.span("value"), "cookie")
        # A cookie's name can be a keyword too, and the rest is then read from there.
        if not cookie["more"] or "cookie" in cookie[0].lower():
            return
        position = cookie.end()


def _find_user_option(text: str, start: int, end: int) -> Iterator[Secret]:
    login = word_at(text, end + text.startswith((" ", "="), end))
    if not login or ":" not in login["value"] or not follows("curl", text, start):
        return
    if not (password := login["value"].partition(":")[2]):
        yield from password_at(text, login.end("value")) if login.end("value") == login.end() else ()
    elif is_secret(password, Secrecy.PASSWORD, Context.LOGIN):
        yield Secret(login.end("value") - len(password), login.end("value"), "password")


def _find_cookie_option(text: str, start: int, end: int) -> Iterator[Secret]:
    if (quote := regex(QUOTE + "?").match(text, end)) and follows("curl", text, start):
        yield from _cookies_at(text, quote.end())


FINDERS: Finders = {
    _find_in_url: ["://", ":\\/\\/"],
    partial(_password_after, _ORACLE_LOGIN): ["sqlplus "],
    partial(_password_after, _PGPASS): [":5432:"],
    partial(_password_before, _GO_MYSQL_LOGIN, 130): ["@tcp("],
    partial(_password_before, _PIPED, 400): ["sudo -s", "chpasswd", "--password-stdin"],
    _find_in_web_key: ['"kty'],
    _find_key: [*_BEFORE_SIGNATURE, "&appid=", "infura.io/v3/", "alchemy.com/v2/", "wandb login "],
    _find_in_pair: ["auth=(", "basicauth(", "login("],
    _find_authorization: ["authorization"],
    _find_bearer: ["bearer "],
    _find_cookies: ["cookie"],
    _find_cookie_option: [" -b "],
    _find_user_option: [" -u", " --user", " --proxy-user"],
}
