"""Judging whether a name, such as `DB_PASSWORD` or `apiKey`, promises a secret."""

from enum import Enum, auto
from functools import lru_cache

from .rules import regex, words_of


class Secrecy(Enum):
    """What a name says of its value."""

    PASSWORD = auto()  # chosen by a person, so even a plain word
    SECRET = auto()  # issued by a service, so it has digits or looks random
    POSSIBLE = auto()  # `token` and `key` have many meanings, so only if it looks random
    SEED = auto()  # `mnemonic` is mostly an assembler's or a menu's, so only if it is a wallet's words

    @property
    def kind(self) -> str:
        return "password" if self is Secrecy.PASSWORD else "secret"


# What may follow the telling word of a name, as in `API_KEY_PROD` or `password2`.
_VARIANT_WORD = r"\d{1,2}|prod|production|staging|dev|test|live|old|new|base|value|data|b64|base64|hex"
VARIANT = rf"(?i:[_.-]?(?:{_VARIANT_WORD})){{0,2}}"

# By the name's last words. The first that fits decides.
_ENDINGS = (
    (
        None,
        r"(?:public|pub|publishable|site|cache|primary|foreign|partition|sort|idempotency|gpg|object|s 3) key"
        r"|(?:page|next|continuation|cursor|sync|resume|progress|cancel|pagination|lock|eos|bos|pad) token"
        r"|\A(?:no|has|is|use|show|ask|forgot|change|existing|hashed) (?:password|secret)",
    ),
    (
        Secrecy.PASSWORD,
        r"pass ?(?:word|wd|phrase)|\w pwd?|(?:db|smtp|mail|sql|redis|admin|user|ftp|ssh|auth|require|store|key) ?pass"
        r"|\bpsk|(?:seed|recovery) phrase",
    ),
    (
        Secrecy.SECRET,
        r"secret|(?:api|access|secret|private|signing|encryption|master|account|license|subscription) ?key"
        r"|(?:api|access|auth|refresh|bearer|bot|session|private|secret|security) ?token",
    ),
    (
        Secrecy.POSSIBLE,
        r"token|credentials?|api ?keys|\b(?:auth|pass|pwd)"
        r"|\b(?:app|auth|client|service|shared|jwt|hmac|aes|open ?ai|anthropic|azure|aws|google|gemini|stripe"
        r"|mailgun|send ?grid|twilio) ?key",
    ),
)
_SECRET_VARIABLE = r"(?:TOKEN|_PASS)\Z"
_POSSIBLE_VARIABLE = r"_(?:KEY|PAT)\Z|(?:API_KEY|SECRET|TOKEN|PASSWORD)_[A-Z0-9_]+\Z"
_ABOUT_A_SECRET = r"_(?:IDS?|NAME|UR[LI]|ENDPOINT|PATH|FILE|DIR|ARN|HASH|SHA\d*|ADDRESS|CHARS|ALPHABET)\Z"


def secrecy_of(name: str) -> Secrecy | None:
    return _secrecy_of(name[-64:])


@lru_cache(maxsize=1024)
def _secrecy_of(name: str) -> Secrecy | None:
    stem = regex(rf"(?<=[A-Za-z]){VARIANT}\Z").sub("", name, count=1)
    words = " ".join(words_of(stem)).lower()
    if words.endswith("mnemonic"):
        return Secrecy.PASSWORD if stem.endswith("MNEMONIC") else Secrecy.SEED
    for secrecy, ending in _ENDINGS:
        if regex(rf"(?:{ending})\Z").search(words):
            is_variable = secrecy is Secrecy.POSSIBLE and regex(_SECRET_VARIABLE).search(stem)
            return Secrecy.SECRET if is_variable else secrecy
    if regex(_POSSIBLE_VARIABLE).search(stem) and not regex(_ABOUT_A_SECRET).search(stem):
        return Secrecy.POSSIBLE
    return None
