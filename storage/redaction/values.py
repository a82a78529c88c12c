"""Judging whether a value is a secret, rather than code, prose or a placeholder."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from .names import Secrecy
from .rules import Secret, regex, words_of

SAMPLE_SIZE = 200  # how much of a value is read before it is known to be a secret


class Context(Enum):
    """Where a value stands."""

    LOGIN = auto()  # where nothing but a password can, as in SQL's IDENTIFIED BY
    CONFIG = auto()  # an environment variable, flag or URL, where all is literal
    STRING = auto()  # between quotes in code or JSON
    CODE = auto()  # bare, so perhaps a variable, a type or prose


_SHORTEST = {Secrecy.PASSWORD: 4, Secrecy.SECRET: 8, Secrecy.POSSIBLE: 12}

# How a value starts when it points to a secret, or is something else.
_REFERENCE = r"""(?x)
      \$ (?: [{(] | [A-Z_][A-Z0-9_]*+(?![a-z]) | [a-z_][A-Za-z_]*\d?(?:\Z|[-.\[]) | \d\Z )  # a variable
    | %[({] | %s\b | %\w+%\Z | \#\{ | __\w+__\Z | <.*> | \[.*\]\Z | \(.*\)\Z | \{.*\}       # a template
    | \s | [),;:=|>\\](?!\S{11}) | \+.*\+\Z | \.[a-z]+\(            # the code between two strings
    | --?[a-z]+(?:-[a-z]+)*\Z | [*&!@]+[A-Za-z_.]+\Z                # a flag, pointer or YAML tag
    | [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\Z | [A-Z]+\[.*\]\Z              # a constant, or ENC[…]
    | [a-z][a-z0-9+]*:// | (?:arn|env|vault|file): | os\.environ/   # where a secret is kept
    | (?:~|\.\.?|[A-Z]:)[/\\] | /[a-z.][a-z_.-]+\d?(?:/|\Z) | /Users/   # a path
    | [\w./-]+\.(?:pem|key|json|txt|ya?ml|p12|env)\Z                # a file
    | [\^~]?v?\d+\.\d+[\w.-]{0,10}\Z | (?:required|nullable)\|      # a version, or a form's rules
"""
# All of a value that stands for a password, or a part that no password would have.
_PLACEHOLDER = r"""(?x)
      \A["'\\]* (?: \$(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*\d?|\d|env:\w+)(?:(?:->|\.)\w+)* | [A-Z]+(?:_[A-Z0-9]+)+
        | %[sLv] | %\(\w+\)s | %\w+% | __\w+__ | [:@&][a-z_]+ | --?[a-z-]+
        | <[\w-]+> | <[A-Za-z_-]+ | \[[\w=-]+\]? | [$\#]?\{[\w.]*\}
    ) ["'\\),.]*\Z
    | \$\{\w+[.\[(] .* \} | \A\$\((?:[a-z]+\Z|[a-z]+[ ]|\w+\)) | \A\{[a-z_.]{3,}[\[(] | \A\$?\{\{\Z
    | \A\$\(\( | \\\w{1,5}\[[\d;]+m                                 # arithmetic, or a colour
    | \A["'\\]*+[ ]?(?:\+|\.|\|\|)[ ]?[$\w][\w.()\[\]]*[ ]?(?:\+|\.|\|\|)[ ]?["'\\]*\Z | \A["']?\s
"""
_MASKED = (
    r"(?i:redacted|x{6}|\A[x_-]+\Z|[_-]x{3,}\b)|\*\*\*|\.\.\.|…|••"
    r"|\$\{\w+[}:]|\{\{(?:[ .]|[a-z_]{3}|\w+\}\})|\{[a-z_.]{3,}\}|<[a-z_ -]{3,}>"
)
_LONG_RUN = r"[A-Za-z0-9+/]{8,}"
_UUID_OR_WALLET = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-fA-F]{40}"
_TECHNICAL_TERM = (
    r"(?i)(?<![a-z0-9])"
    r"(?:(?:base|sha|md|utf|aes|argon|oauth|pbkdf|rsa|ed|hs|u?int|key|v)-?\d{1,5}|\d\d?-\d+)(?!\d)"
)
_EXPRESSION = r"[&*!@]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*"
_TYPE_NAME = r"[A-Z]\w*(?:PrivateKey|PublicKey|Token|Types?|Hash\d?|Str|String|Bytes)|(?:\w+\.)+[A-Z]\w*(?:Key|Token)"

_DUMMY = r"\b(?:your|example|placeholder|dummy|fake|mock|sample|here|change(?:me)?|replace|insert|todo)\b"
_IN_A_MESSAGE = r"\b(?:passwords?|passphrase|required|invalid|not set|characters|m(?:in|ax) length|is missing)\b"
# A value made of these alone describes a secret, or a type, and is none.
_PLAIN_WORD = r"""(?x:\b(?:
    pass(?:word|wort|wd|phrase)?|pwd?|(?:my)?(?:secrets?|token|(?:api)?key)|api|access|auth|bearer|jwt|db|id
    |credentials?|user(?:name)?|name|value|field|input|prompt|env(?:ironment)?|client|refresh|session|v|[12]
    |my|the|an?|is|some|new|old|current|test(?:ing)?|wrong|(?:in)?valid|bad|foo|ba[rz]|confirm|reset
    |none|null|nil|undefined|true|false|yes|not?|(?:un)?set|empty|required|optional|default|changed|updated
    |str(?:ing)?|text|bytes|int|number|bool(?:ean)?|any|object|unknown|(?:var)?char
    |hidden|masked|missing|hash(?:ed)?|[bs]crypt|encrypted|plain
)\b)"""


def secret_in(found: re.Match[str] | None, group: int | str, secrecy: Secrecy, context: Context) -> Iterator[Secret]:
    """That group of a match, if it is a secret."""
    if found and is_secret(found[group], secrecy, context):
        yield Secret(*found.span(group), secrecy.kind)


def is_secret(value: str, secrecy: Secrecy, context: Context) -> bool:
    value = value[:SAMPLE_SIZE]
    if secrecy is Secrecy.POSSIBLE and not regex(_LONG_RUN).search(value):
        return False  # the commonest case, told most cheaply
    if secrecy in (Secrecy.PASSWORD, Secrecy.SEED) and is_seed(value):
        return True
    if secrecy is Secrecy.SEED:
        return False
    if len(value) < _SHORTEST[secrecy] or regex(_MASKED).search(value):
        return False
    if context is Context.LOGIN:
        return looks_generated(value, shortest=8) or not (regex(_PLACEHOLDER).search(value) or _only_describes(value))
    if secrecy is Secrecy.PASSWORD and context is not Context.CODE and looks_generated(value, shortest=8):
        return True
    if regex(_REFERENCE).match(value):
        return False
    if context is Context.CODE and _is_code(value, secrecy):
        return False
    is_phrase = regex(r"\s|\\n").search(value) is not None
    is_random = len(value) >= 12 and not is_phrase and looks_random(value)
    if secrecy is Secrecy.POSSIBLE:
        return is_random and _fits(r"[\w+/=.~:|%!@#-]+", value) and not _fits(_UUID_OR_WALLET, value)
    if is_random:
        return True
    if _only_describes(value):
        return False
    if is_phrase:
        return _is_pass_phrase(value, secrecy, context)
    if context is Context.CONFIG:
        return secrecy is Secrecy.PASSWORD or not value.isdigit()
    if secrecy is Secrecy.PASSWORD and context is Context.STRING and value.isascii():
        return True
    return len(value) >= 6 and _is_more_than_words(value)


def is_seed(text: str, position: int = 0) -> bool:
    """A wallet's twelve or more words, among which are such as `example` and `secret`. Test wallets repeat one."""
    seed = regex(r"[a-z]{3,8}(?: [a-z]{3,8}){11}\b").match(text, position)
    return seed is not None and len(set(seed[0].split())) > 8


def _only_describes(value: str) -> bool:
    words = " ".join(words_of(value)).lower()
    return bool(regex(_DUMMY).search(words)) or _fits(f"(?>{_PLAIN_WORD} ?)*", words)


def _is_pass_phrase(value: str, secrecy: Secrecy, context: Context) -> bool:
    """Rather than a label or a message."""
    words = " ".join(words_of(value)).lower()
    if secrecy is Secrecy.PASSWORD and (context is Context.CONFIG or (value.islower() and value[-1].isdigit())):
        return _fits(r"\w[\w !#$%&'*+,.?@^-]+", value) and not regex(_IN_A_MESSAGE).search(words)
    may_be_phrase = context is Context.CONFIG or (secrecy is Secrecy.PASSWORD and value.islower())
    return may_be_phrase and not regex(_PLAIN_WORD).search(words) and _fits(r"[\w !'-]+", value)


def looks_random(value: str) -> bool:
    """Names and phrases fall into long words with vowels; keys into short runs of one case or of digits."""
    runs = regex(_LONG_RUN).findall(value)
    if not runs:
        return False
    pieces = words_of(value if len(value) > 30 else " ".join(runs))
    if len(pieces) > 3 and sum(map(len, pieces)) < 3.3 * len(pieces):
        return True
    longest = max(runs, key=len).lower()
    if len(longest) >= 16 and sum(map(longest.count, "aeiouy")) < 0.26 * len(longest):
        return not longest.isdigit() or len(longest) >= 20
    return regex(r"[b-df-hj-np-tv-xz]{8}|[0-9a-f]{16}|\d[a-z]+\d+[a-z]+\d").search(longest) is not None


def looks_generated(value: str, *, shortest: int) -> bool:
    """Whether it is a password manager's mix of letters and punctuation, which can resemble code."""
    if not shortest <= len(value) <= 64 or value.islower() or value.isupper() or " " in value:
        return False
    pieces = words_of(value)
    is_scrambled = len(pieces) >= shortest // 2 - 1 and sum(map(len, pieces)) < 2.5 * len(pieces)
    return is_scrambled and not regex(_PLACEHOLDER).search(value) and not regex(_MASKED).search(value)


def _is_more_than_words(value: str) -> bool:
    return regex(r"\d|[A-Za-z][!@#$%^][A-Za-z]").search(regex(_TECHNICAL_TERM).sub("", value)) is not None


def _is_code(value: str, secrecy: Secrecy) -> bool:
    expression = regex(_EXPRESSION).match(value)
    if not expression:
        return False
    name, rest = expression[0], value[expression.end() :]
    if rest.startswith(("(", "[", "{", "<")) or _fits(_TYPE_NAME, name):
        return True
    is_member = regex(r"[.:>]").search(name) is not None
    if rest.strip("!?.:") and (secrecy is Secrecy.PASSWORD or not is_member):
        return False
    if len(name) >= 16 and looks_random(name):
        return False
    if secrecy is Secrecy.PASSWORD and _fits(r"\w+_\d+|[A-Z]\w*\d\w*", name):
        return False
    return is_member or "_" in name or name.isalpha()


def _fits(pattern: str, value: str) -> bool:
    return regex(pattern).fullmatch(value) is not None
