"""Values that are secret because of the name they are given, in configuration, commands, code and prose."""

from collections.abc import Iterator
from typing import NamedTuple

from .logins import password_at, word_at
from .names import VARIANT, Secrecy, secrecy_of
from .rules import ESCAPE, NEWLINE, QUOTE, Finders, Secret, before, regex
from .values import SAMPLE_SIZE, Context, is_secret, is_seed, looks_generated, secret_in

_KEYWORDS = (
    "password passwd passphrase pass pwd _pw secret token key keys credential credentials auth _pat psk phrase mnemonic"
)

# Blank space, with the line numbers that a file reader prints.
_BLANK = rf"(?:{NEWLINE}(?: *\d+(?:[\t→]|\\t))?|[ \t]){{1,40}}"
_TYPE = r"(?:: ?&?(?:str|[Ss]tring|SecretStr|Optional\[str\]|str \| None)| string)"
_SIGN = r"(?:=>|[:?]{1,3}=|=(?![=~])|(?<=[A-Z])=(?=~)|:(?![:-])|：)"

# What joins a name to its value. The name of the last group that matches says which way.
_LINK = rf"""(?x) (?P<variant> (?-x:{VARIANT}) | (?:_[A-Z0-9]{{1,20}}){{1,3}} ) (?:
      (?P<block>    :[ ][|>]-? (?-x:{_BLANK}) )
    | (?P<below>    :(?:\*\*)? (?={NEWLINE}) (?-x:{_BLANK}) (?=`?[\w+/=.-]{{20,{SAMPLE_SIZE}}}+`?(?:{NEWLINE}|\Z)) )
    | (?:{QUOTE}\]?|\*\*)? (?-x:{_TYPE})?
      (?P<sign>     [ \t]{{0,40}} {_SIGN} (?:\*\*[ ])? [ \t]{{0,40}} (?:\[(?={QUOTE}))? )
    | (?P<declared> {QUOTE}[ ]\{{ [^{{}}]{{1,200}}? default[ ]{{1,12}}=[ ] (?={QUOTE}) )
    | (?P<call>     (?:{QUOTE}\)\.(?:fill|type))? \( (?={QUOTE}[^\s"'\\]{{6,{SAMPLE_SIZE}}}+{QUOTE}\)) )
    | (?P<entry>    {QUOTE}? ,? (?-x:{_BLANK}) {QUOTE}? [Vv]alue {QUOTE}? [:=][ ]? )
    | (?P<default>  :- | (?:{QUOTE}[)\]])? [ ](?:or|\|\||\?\?)[ ] (?={QUOTE}) )
    | (?P<argument> {QUOTE} ,[ ]? (?={QUOTE}) )
    | (?P<element>  > (?-x:{_BLANK})? (?=[^<\s]{{1,{SAMPLE_SIZE}}}+ (?-x:{_BLANK})? </) )
    | (?P<words>    [ ](?:is[ ]\w{{1,12}}[ ])?for[ ]\S{{1,60}}(?::|[ ]is)[ ] | [ ](?:is|to):?[ ]
                  | `?[ ]{{1,40}}\|[ ] | [ ]--body[ ] | [ ]{{1,8}} )
) (?=[^\s]{{4}}|{QUOTE}|(?:(?<=[A-Z]=)|(?<=word:[ ]))\w{{1,3}}[ ]\w)"""
# As in `password=password`, which code is full of.
_ONLY_NAMES = rf"(?>(?:{_KEYWORDS.replace(' ', '|')}|cookie(?=[=:]))\b[=:]?){{1,16}}+(?:[\s,)]|\Z)"

_QUOTED = rf"[bru]?(?P<quote>{QUOTE})(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\\n])){{0,4096}})(?P=quote)"
_TO_SPACE = r"""(?:[^\s"'`\\\x1b]++|\\(?![\\nrtu"'\s]))"""
_TO_PUNCTUATION = r"(?:[\w!#$%(*+./:=?@\[^{|~-]++)"
_TO_PUNCTUATION_IN_PROSE = rf"(?:{_TO_PUNCTUATION}|&(?=\w))"

# A name that opens its line may have a line number, a diff mark or a keyword before it.
_LINE_START = rf"(?:\A|{NEWLINE}|\d[\t→:]|\\t)[ \t#+>-]*(?:export |set |ENV |ARG )?\Z"
_REST_OF_LINE = rf"({_TO_SPACE}+)([ \t]{{0,40}}(?:\Z|{NEWLINE}| #))?"
# Bare words with spaces are mostly a command or prose. These are an app password's groups, and a phrase's words.
_GROUPS = r"[A-Za-z0-9]{4}(?: [A-Za-z0-9]{4}){3,7}"
_PHRASE = r"[a-z]{1,16}(?: [a-z0-9]{1,16}){3,24}"
_WORDS = rf"{_TO_SPACE}++(?: (?![#(]){_TO_SPACE}++){{1,11}}+(?=[ \t]{{0,40}}(?:\Z|{NEWLINE})| [#(]|{QUOTE}\Z)"
# What follows a variable that is set for one command.
_COMMAND = r"""(?x) \S+;[ ] | .*[ ](?:[-&|<>$~]|\S*(?:[/=_]|\w\.\w)) | \S+[ ](?:
    npm|npx|pnpm|yarn|bun|node|deno|python\d?|pytest|uvx?|poetry|pip|flask|uvicorn|gunicorn|alembic|go|cargo|make|just|task
    |java|mvn|gradle|dotnet|php|ruby|rails|rake|bundle|mix|perl|(?:ba|z)?sh|sudo|env|exec|time(?:out)?|nohup|echo|git|curl
    |docker(?:-compose)?|podman|kubectl|helm|terraform|ansible\S*|ssh\w*|restic|borg|psql|pg\w+|(?:create|drop)(?:db|user)
    |mysql\w*|mariadb\S*|mongo\w*|\w+-cli|sqlcmd
)\b"""
_PASSWORD_THEN_COMMAND = r"(?=\S{6})[A-Za-z]*+\S++(?: [a-z][a-z:-]*)+\Z"
_PROSE_OR_CODE = (
    r"(?i)\b(?:the|an?|to|of|for|and|or|if|in|is|as|be|not?|with|from|that|must|too|str(?:ing)?|new|await)\b"
    r"|[(\[{<|=,;:]|\.\Z"
)
# `PASS` is also a test's verdict, with a count, a word or a colour for its value.
_VERDICT = rf"(?i){QUOTE}?+(?:[\d./%]+(?:[\s,;]|\Z|{QUOTE}|{NEWLINE})|pass|ok|succe|green|\\|\x1b|\$\(|\[[a-z ]+\])"
_MIXED = rf"(?={QUOTE}?[^\s\"']{{0,40}}[A-Za-z]){QUOTE}?[^\s\"']{{0,40}}[\d!#%&*+?@^|~]"
# A variable's name, or an option's, and then a shell's word.
_SHELL_LINK = r"(?:(?<=[A-Z])(?:_?[A-Z0-9]{1,12})?=|(?<=[a-z])[ =])(?=\S{8})"
_EVERY_CLASS = r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[^\w.,-])\S{8,}\Z"
_NEXT_SETTING = r"[;&,]\w{3,}="
_VALUE_ENDS = rf"(?=[ \t]{{0,40}}(?:\Z|{NEWLINE}|{QUOTE}| #))"
_CALL = r"[A-Za-z_][\w.]*[(\[](?:\Z|.*[,)\]]\Z)"
_MEMBER_OR_CALL = rf"[a-z_]+(?:\.[A-Za-z_]+\d?)+\W*\Z|{_CALL}"
_LOOKUP = rf"(?:self|this|process|os|env|args|config|cfg|settings|secrets|vars?)\.|{_CALL}"
_SETTER = r"(?i:env|environ|header|property|define|\.set|\.get|\.setdefault|\.fill)(?:\( )?[(\[\\\"'#]*\Z"
_OTHER_SCRIPTS = ("密码", "密碼", "口令", "密钥", "金鑰", "パスワード", "비밀번호")
_SETTING_WORDS = ("ENV", "set", "login")  # cheaper to look for than the pattern
_SPACED_SETTING = r"(?:ENV|setx|setenv|configure set|set -g?x|machine \S+\s+login \S+)\s+\Z"


class _Name(NamedTuple):
    text: str
    preceding: str  # what stands before it
    secrecy: Secrecy


def value_at(
    text: str, position: int, secrecy: Secrecy, context: Context, run: str = _TO_PUNCTUATION
) -> Iterator[Secret]:
    """The value that starts here, quoted or made of `run`, if it is a secret."""
    if quoted := regex(_QUOTED).match(text, position):
        yield from secret_in(quoted, "value", secrecy, Context.STRING if context is Context.CODE else context)
        return
    # A quote that never closes is a value that was cut off.
    bare = regex(rf"(?:{QUOTE}(?=\w))?(?![<(\[{{])(?P<value>{run}{{1,4096}})")
    head = bare.match(text, position, position + SAMPLE_SIZE)
    if head and "..." not in head[0] and is_secret(head["value"].rstrip(".,;"), secrecy, context):
        whole = bare.match(text, position) or head
        start = whole.start("value")
        yield Secret(start, start + len(whole["value"].rstrip(".,;")), secrecy.kind)


def _generated_in_shell(text: str, end: int) -> Secret | None:
    """A password manager's password may start like a sign, a verdict or a template, so it is looked for first."""
    link = regex(_SHELL_LINK).match(text, end)
    if not link or not (text[end - 1].isupper() or "--" in before(text, end, 40)):
        return None
    name = _name_ending(before(text, link.end() - 1, 120))
    if not name or not (name.text.isupper() or name.text.startswith("--")):
        return None
    is_password = name.secrecy is Secrecy.PASSWORD or name.text.endswith(("PASS", "-pass"))
    if not is_password or not (word := word_at(text, link.end())):
        return None
    value = word["value"] if word.start("value") > link.end() else regex(_NEXT_SETTING).split(word["value"])[0]
    is_mixed = regex(_EVERY_CLASS).match(value) and not regex(_LOOKUP).match(value)
    if (is_mixed or looks_generated(value, shortest=8)) and is_secret(value, Secrecy.PASSWORD, Context.LOGIN):
        return Secret(word.start("value"), word.start("value") + len(value), "password")
    return None


def _find_assigned(text: str, _start: int, end: int) -> Iterator[Secret]:
    if generated := _generated_in_shell(text, end):
        yield generated
    link = regex(_LINK).match(text, end)
    if not link or regex(_ONLY_NAMES).match(text, link.end()):
        return
    if not (name := _name_ending(before(text, link.end("variant"), 120))):
        return
    position = link.end()
    if name.secrecy is not Secrecy.PASSWORD and name.text.lower().endswith("pass"):
        if _is_short_for_password(text, position, name.text, link["sign"] or ""):
            name = name._replace(secrecy=Secrecy.PASSWORD)
        elif name.text == "PASS":
            return
    match link.lastgroup:
        case "sign":
            yield from _after_sign(text, position, name, link["sign"])
        case "words":
            yield from _after_words(text, position, name, link["words"])
        case "argument" if not (name.text.startswith("--") or regex(_SETTER).search(name.preceding[-24:])):
            return  # the next string of a list
        case "call" if not regex(r"(?:\A|\.)(?:set|with)[_A-Z]").search(name.text) and "." not in link["call"]:
            return  # it may look a secret up by its name
        case "below":
            yield from value_at(text, position, Secrecy.POSSIBLE, Context.CODE)
        case "block":
            yield from value_at(text, position, name.secrecy, Context.CODE, _TO_SPACE)
        case _:
            context = Context.CONFIG if name.text.isupper() else Context.STRING
            yield from value_at(text, position, name.secrecy, context)


def _name_ending(text: str) -> _Name | None:
    """The name that ends this text, if it promises a secret."""
    backwards = regex(r"(?i)(?:(?:yek|nekot) (?=ipa|ssecca|terces))?[\w.-]*").match(text[::-1])
    start = len(text) - (backwards.end() if backwards else 0)
    if start and (escape := regex(ESCAPE).match(text, start - 1 - text.startswith("\x1b[", start - 2))):
        start = escape.end()
    preceding, name = text[:start], text[start:]
    if name == "key" and preceding.endswith(("?", "&")):
        return _Name(name, preceding, Secrecy.POSSIBLE)
    if name.lower() == "pwd" and preceding.endswith(";"):
        return _Name(name, preceding, Secrecy.PASSWORD)
    if name == "passwd" and preceding.endswith("/"):  # as grep opens a line
        return None
    secrecy = secrecy_of(name)
    return _Name(name, preceding, secrecy) if secrecy else None


def _is_short_for_password(text: str, position: int, name: str, sign: str) -> bool:
    is_assigned = sign == "=" or (sign and regex(QUOTE).match(text, position))
    if not is_assigned or regex(_VERDICT).match(text, position):
        return False
    return (name, sign) == ("PASS", "=") or regex(_MIXED).match(text, position) is not None


def _spaced_password(text: str, position: int, name: _Name, sign: str) -> Secret | None:
    """Bare words with spaces, if they are neither a command, nor prose, nor code."""
    is_variable = name.text.isupper() and sign == "="
    is_phrase = (is_variable and name.text.endswith(("PHRASE", "MNEMONIC"))) or is_seed(text, position)
    found = regex((_PHRASE if is_phrase else _GROUPS) + _VALUE_ENDS).match(text, position)
    if found and is_secret(found[0], name.secrecy, Context.CONFIG if is_variable else Context.STRING):
        return Secret(*found.span(), name.secrecy.kind)
    found = regex(_WORDS).match(text, position, position + SAMPLE_SIZE)
    if not found or not regex(_LINE_START).search(name.preceding) or regex(_COMMAND).match(found[0]):
        return None
    if is_variable and regex(_PASSWORD_THEN_COMMAND).match(found[0]):
        return None
    is_plain = not regex(r"\d|[!@#$%]").search(found[0])
    is_label = is_plain and not (found[0].islower() and found[0].count(" ") > 1)
    if sign != "=" and (is_label or regex(_PROSE_OR_CODE).search(found[0])):
        return None
    return Secret(*found.span(), name.secrecy.kind) if is_secret(found[0], name.secrecy, Context.CONFIG) else None


def _after_sign(text: str, position: int, name: _Name, sign: str) -> Iterator[Secret]:
    is_variable = name.text.isupper() and sign == "="
    if sign == " : " and name.preceding.endswith("? "):
        return  # a conditional expression
    if regex(rf"[bru]?{QUOTE}").match(text, position):
        yield from value_at(text, position, name.secrecy, Context.CONFIG if is_variable else Context.STRING)
        return
    if name.secrecy in (Secrecy.PASSWORD, Secrecy.SEED) and (spaced := _spaced_password(text, position, name, sign)):
        yield spaced
        return
    rest = regex(_REST_OF_LINE).match(text, position, position + SAMPLE_SIZE)
    if not rest:
        return
    value = rest[1]
    fills_line = rest[2] is not None and regex(_LINE_START).search(name.preceding) is not None
    is_shell_word = is_variable and name.secrecy is Secrecy.PASSWORD and not regex(_NEXT_SETTING).search(value)
    if fills_line and name.secrecy is Secrecy.PASSWORD and looks_generated(value, shortest=10):
        yield Secret(*rest.span(1), name.secrecy.kind)
    if regex(_LOOKUP if is_variable else _MEMBER_OR_CALL).match(value):
        return
    fills_line = fills_line and not value.endswith((",", ";", ")"))
    if sign == "=":
        in_address = name.preceding.endswith((";", "?", "&")) or name.text.startswith("-")
        unindented = fills_line and not name.preceding.endswith("  ")
        is_literal = in_address or unindented or (is_variable and not value.endswith((",", ")")))
    else:
        is_yaml = fills_line and sign.startswith(": ") and name.secrecy is Secrecy.PASSWORD
        is_literal = is_yaml and regex(r"[a-z-]+").fullmatch(value) is not None
    context = Context.CONFIG if is_literal else Context.CODE
    run = _TO_SPACE if fills_line or (is_shell_word and is_literal) else _TO_PUNCTUATION
    yield from value_at(text, position, name.secrecy, context, run)


def _after_words(text: str, position: int, name: _Name, words: str) -> Iterator[Secret]:
    """Mostly prose, so the value must say more for itself."""
    is_command = name.text.startswith(("--", "-store", "-keypass")) or name.text == "requirepass" or "--" in words
    if "|" in words and not regex(r"\| (?:`|[A-Za-z]{1,20} )?\Z").search(name.preceding[-24:]):
        return  # a union of types, not a row of a table
    may_be_setting = not words.strip() and any(map(name.preceding.__contains__, _SETTING_WORDS))
    if may_be_setting and regex(_SPACED_SETTING).search(name.preceding):
        yield from value_at(text, position, name.secrecy, Context.CONFIG)
    elif is_command:
        if name.secrecy is Secrecy.PASSWORD and regex(_MIXED).match(text, position):
            yield from password_at(text, position)
        yield from value_at(text, position, name.secrecy, Context.CODE)
    elif words.strip() or name.secrecy is not Secrecy.POSSIBLE:
        yield from _in_prose(text, position, name.secrecy if " is" in words else Secrecy.POSSIBLE)


def _in_prose(text: str, position: int, secrecy: Secrecy) -> Iterator[Secret]:
    if regex(rf"{QUOTE}?(?=\S{{0,40}}[A-Za-z])\S{{0,40}}(?:\d|[A-Za-z][!#$%&][A-Za-z])").match(text, position):
        yield from value_at(text, position, secrecy, Context.CODE, _TO_PUNCTUATION_IN_PROSE)


def find_after_other_scripts(text: str) -> Iterator[Secret]:
    """The scan for keywords sees ASCII alone."""
    for word in (word for word in _OTHER_SCRIPTS if word[0] in text):  # one character is found much faster
        for link in regex(rf"{word} ?(?:[是为為は는][:：]?|[:：=]) ?(?=[!-~]{{6}})").finditer(text):
            yield from _in_prose(text, link.end(), Secrecy.SECRET)


FINDERS: Finders = {_find_assigned: _KEYWORDS.split()}
