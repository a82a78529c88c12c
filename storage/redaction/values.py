"""Judging whether a name promises a secret, and whether a value is one rather than code or a stand-in."""

from enum import Enum, auto
from functools import lru_cache

from .rules import regex


class Secrecy(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # chosen by a person, so even a plain word
    SECRET = auto()  # issued by a service
    POSSIBLE = auto()  # `token` and `key` have many meanings, so only if it looks random

    @property
    def kind(self) -> str:
        return "password" if self is Secrecy.PASSWORD else "secret"


class Setting(Enum):
    """Where a value stands."""

    CONFIG = auto()  # an environment variable, flag or URL, where all is literal
    STRING = auto()  # between quotes in code or JSON
    CODE = auto()  # bare, so perhaps a variable, a type or prose


# What may follow the telling word of a name, as in `API_KEY_PROD` or `password2`.
VARIANT = (
    r"(?i:[_.-]?(?:\d{1,2}|prod|production|staging|dev|test|live|old|new|base|value|b64|base64|hex)){0,2}"
)

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_NAMES = (
    (
        None,
        r"(?:public|pub|publishable|site|cache|primary|foreign|partition|sort|idempotency|routing|gpg|host) key"
        r"|(?:page|next|continuation|cursor|sync|resume|progress|cancel|pagination|request|lock) token"
        r"|\A(?:old )?pwd |\A(?:no|has|is|use|show|ask|require|existing|hashed) (?:password|secret)",
    ),
    (
        Secrecy.PASSWORD,
        r"pass ?(?:word|wd|phrase)|\w pwd|(?:db|smtp|mail|sql|redis|admin|user|ftp|ssh|auth) ?pass",
    ),
    (
        Secrecy.SECRET,
        r"secret|(?:api|access|secret|private|signing|encryption|master|account|license|subscription) ?key"
        r"|(?:api|access|auth|refresh|bearer|bot|session|private|secret|security) ?token",
    ),
    (
        Secrecy.POSSIBLE,
        r"token|credentials?|\b(?:auth|pass|pwd)|(?:app|auth|client|service|session|shared) key",
    ),
)
_POSSIBLE_IN_CAPITALS = r"_(?:KEY|PAT)\Z"

_REFERENCE = (
    r"\$(?:[{(]|[A-Z_][A-Z0-9_]*(?![a-z])|[a-z_][A-Za-z_]*\d?\b|\d\Z)|%[(s{]|%\w+%|#?\{|<|\[|\(|@[a-z_]+\Z|\\"
    r"|[\s),;:=|>]|\+.*\+\Z|\.[a-z]|--?[a-z]+(?:-[a-z]+)*\Z|[*&!]+[A-Za-z_.]+\Z|__\w+__\Z"
    r"|[a-z][a-z0-9+]*://|(?:arn|env|vault|file|secret):|os\.environ/"
    r"|(?:~|\.\.?|[A-Z]:)[/\\]|/[a-z.][a-z_.-]+(?:/|\Z)|/Users/|[\w./-]+\.(?:pem|key|json|txt|ya?ml|p12|env)\Z"
    r"|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\Z|[\^~]?v?\d+\.\d+[\w.-]{0,10}\Z"
)
_MASKED = r"(?i:redacted|x{5}|\A[x_-]+\Z|[_-]xxx)|\*\*\*|\.\.\.|…|••|\$\{|\{\{|\{[\w.]*\}|<[\w -]+>"
_STAND_IN_WORDS = frozenset(
    ["your", "example", "placeholder", "dummy", "fake", "mock", "sample", "here", "changeme", "change", "replace", "insert", "todo"]
)
# A value made of these alone describes a secret, or a type, and is none.
_PLAIN_WORDS = frozenset(
    ["password", "passwd", "passphrase", "pass", "pwd", "pw", "secret", "secrets", "token", "key", "api", "apikey", "access", "auth", "bearer", "credential", "credentials", "user", "username", "name", "value", "my", "the", "a", "an", "some", "new", "old", "current", "test", "testing", "wrong", "invalid", "valid", "bad", "foo", "bar", "baz", "none", "null", "nil", "undefined", "true", "false", "yes", "no", "not", "set", "unset", "empty", "required", "optional", "default", "hidden", "masked", "missing", "string", "str", "text", "bytes", "int", "number", "bool", "boolean", "any", "object", "unknown", "varchar", "char", "hash", "hashed", "encrypted", "plain", "confirm", "reset", "field", "input", "prompt", "env", "environment", "client", "refresh", "session", "id", "jwt", "db"]
)
_EXPRESSION = r"[&*!@]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*"


@lru_cache(maxsize=1024)
def _secrecy_of(name: str) -> Secrecy | None:
    name = regex(rf"(?<=[A-Za-z]){VARIANT}\Z").sub("", name, 1)
    words = " ".join(regex(_WORD).findall(name)).lower()
    for secrecy, ending in _NAMES:
        if regex(rf"(?:{ending})\Z").search(words):
            if secrecy is Secrecy.POSSIBLE and name.isupper() and words.endswith(" pass"):
                return Secrecy.SECRET
            return secrecy
    return Secrecy.POSSIBLE if regex(_POSSIBLE_IN_CAPITALS).search(name) else None


def secrecy_of(name: str) -> Secrecy | None:
    return _secrecy_of(name[-64:])


def looks_random(value: str) -> bool:
    """Names and phrases fall into long words; keys into short runs of one case or of digits."""
    pieces = regex(_WORD).findall(value)
    if len(pieces) > 3 and sum(map(len, pieces)) < 3.3 * len(pieces):
        return True
    return regex(r"(?i:[b-df-hj-np-tv-xz]{8})|[0-9a-f]{16}|\d[a-z]+\d+[a-z]+\d").search(value) is not None


def is_secret(value: str, secrecy: Secrecy, setting: Setting) -> bool:
    value = value[:200]
    shortest = {Secrecy.PASSWORD: 4, Secrecy.SECRET: 8, Secrecy.POSSIBLE: 12}[secrecy]
    if len(value) < shortest or regex(_REFERENCE).match(value) or regex(_MASKED).search(value):
        return False
    if setting is Setting.CODE and _is_code(value):
        return False
    spaced = regex(r"\s|\\n").search(value) is not None
    if len(value) >= 12 and not spaced and looks_random(value):
        return secrecy is not Secrecy.POSSIBLE or regex(r"[\w+/=.~:|%!@#-]+").fullmatch(value) is not None
    words = [word.lower() for word in regex(_WORD).findall(value)]
    if secrecy is Secrecy.POSSIBLE or not words or not _STAND_IN_WORDS.isdisjoint(words):
        return False
    if all(word in _PLAIN_WORDS or word in ("1", "2") for word in words):
        return False
    if spaced:
        is_phrase = setting is Setting.CONFIG or (secrecy is Secrecy.PASSWORD and value.islower())
        return (
            is_phrase and _PLAIN_WORDS.isdisjoint(words) and regex(r"[\w !'-]+").fullmatch(value) is not None
        )
    if setting is Setting.CONFIG:
        return True
    if secrecy is Secrecy.PASSWORD and setting is Setting.STRING:
        return value.isascii() or regex(r"\d").search(value) is not None
    return len(value) >= 6 and regex(r"\d|[A-Za-z][!@#$%^][A-Za-z]").search(value) is not None


def _is_code(value: str) -> bool:
    expression = regex(_EXPRESSION).match(value)
    if not expression:
        return False
    rest = value[expression.end() :]
    if rest.startswith(("(", "[", "{", "<")):
        return True
    if rest.strip("!?.:"):
        return False
    name = expression[0]
    if regex(r"\d").search(name):
        return regex(r"[._:>]").search(name) is not None and not looks_random(name)
    return len(name) < 16 or "." in name or not looks_random(name)
