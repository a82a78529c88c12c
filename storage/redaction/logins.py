"""Passwords in the SQL that sets them and the commands that log in, where they may hold any character."""

import re
from collections.abc import Iterator

from .names import Secrecy
from .rules import NEWLINE, QUOTE, Finders, Secret, before, regex
from .values import Context, secret_in

_SPACE = rf"(?:[ \t]|{NEWLINE}){{1,40}}"
_COMMAND_END = r"\n(?<!\\\n)(?<!\\\r\n)| && | \| |; (?![\w-]+=)"
# A quote inside is doubled, escaped, or spliced in as the shell does it. A last backslash may escape nothing.
_STRING = (
    rf"(?P<quote>{QUOTE}|\$\$)(?P<value>"
    rf"(?:(?P=quote)(?:\\+'|{QUOTE}'{QUOTE})?(?P=quote)|(?!(?P=quote))(?:\\+(?P=quote)|[^\n])){{1,256}}"
    r")(?P=quote)"
)
_WORD = r"""(?P<value>(?:[^\s"'`\\\x1b]|\\{1,4}[^\w\s"'\\]){1,256})(?<!;)"""

_ACCOUNT = rf"(?:if{_SPACE}(?:not{_SPACE})?exists{_SPACE})?\S{{1,80}}{_SPACE}"
_STATEMENT = rf"(?:create|alter|replace){_SPACE}(?:user|role|login|group){_SPACE}{_ACCOUNT}"
_BEFORE_IDENTIFIED = (
    rf"(?i)(?:{_STATEMENT}|@\S{{1,80}}{_SPACE}|(?:grant [^;]*\b|connect{_SPACE})to{_SPACE}{_ACCOUNT})\Z"
)
_IDENTIFIED = rf"(?i){_SPACE}(?:(?:with|via){_SPACE}\S{{1,40}}{_SPACE})?(?:by|using){_SPACE}(?:password ?\(?)?"
_ROLE_OPTION = (
    r"with|(?:un)?encrypted|(?:no)?(?:login|superuser|createdb|createrole|inherit|replication|bypassrls)"
    r"|connection limit -?\d+|valid until '[^']*'|in role \w+|set"
)
_BEFORE_PASSWORD = (
    rf"(?i)(?:{_STATEMENT}(?:(?:{_ROLE_OPTION}){_SPACE})*|\b(?:with|login|encrypted){_SPACE}|\boptions ?\([^()]*"
    rf"|(?-i:SET){_SPACE}|set password[^;=]*= ?|\b(?:master|source|old)_)\Z"
)
_AFTER_PASSWORD = rf"(?i)(?: for \S{{1,80}})?(?: ?= ?| ?\(|{_SPACE})[NE]?(?=\\*['\"]|\$\$)"

# For each option, the commands in which it takes a password.
_OPTIONS = {
    " -p": r"mysql\w{0,8}|mariadb(?:-\w+)?|7z[ar]?|unrar|sshpass(?= *\Z)",
    " -p ": r"sshpass(?= *\Z)|(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore|export|import)?|cqlsh",
    " -P ": r"sqlcmd|bcp|zip|ipmitool|mosquitto_[ps]ub",
    " -a ": r"redis-cli|valkey-cli",
    " -w ": r"ldap(?:search|add|modify|delete|whoami|passwd)",
    " pass:": "openssl",
}


def word_at(text: str, position: int) -> re.Match[str] | None:
    """The string or the shell's word that starts here, as `value`."""
    return regex(_STRING).match(text, position) or regex(_WORD).match(text, position)


def password_at(text: str, position: int) -> Iterator[Secret]:
    """The word here, unless it only stands for a password."""
    return secret_in(word_at(text, position), "value", Secrecy.PASSWORD, Context.LOGIN)


def follows(command: str, text: str, position: int) -> bool:
    preceding = before(text, position, 400)
    if "\\\n" not in preceding and "\\\r" not in preceding:  # the commonest case, cut most cheaply
        preceding = preceding.rpartition("\n")[2]
    named = regex(rf"(?:{command})(?:\.exe)?(?: |\Z)")
    return bool(named.search(preceding) and named.search(regex(_COMMAND_END).split(preceding)[-1]))


def _find_option(text: str, start: int, end: int) -> Iterator[Secret]:
    if (command := _OPTIONS.get(text[start:end])) and follows(command, text, start):
        yield from password_at(text, end)


def _find_identified(text: str, start: int, end: int) -> Iterator[Secret]:
    if (link := regex(_IDENTIFIED).match(text, end)) and regex(_BEFORE_IDENTIFIED).search(before(text, start, 200)):
        for secret in password_at(text, link.end()):
            yield secret
            if replaced := regex(rf"(?i){QUOTE}?{_SPACE}replace{_SPACE}").match(text, secret.end):
                yield from password_at(text, replaced.end())


def _find_in_statement(text: str, start: int, end: int) -> Iterator[Secret]:
    if (link := regex(_AFTER_PASSWORD).match(text, end)) and regex(_BEFORE_PASSWORD).search(before(text, start, 200)):
        yield from password_at(text, link.end())


FINDERS: Finders = {
    lambda text, _start, end: password_at(text, end): ["-password="],
    _find_identified: ["identified"],
    _find_in_statement: ["password"],
    _find_option: _OPTIONS,
}
