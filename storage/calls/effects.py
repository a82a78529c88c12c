"""Whether a call acts, checks or only looks. Tools are known by their verbs, not by any client's names for them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, Literal, get_args
from zlib import crc32

from .arguments import Request, read_request, script_in
from .shell import Command, commands_in, unquoted

Effect = Literal["action", "check", "run", "edit", "look"]  # a script has the first that any of its commands has

_NAME_PART = re.compile(r"[A-Z]?[a-z]+")
_SUBCOMMAND = re.compile(r"[\w:]+(?:-\w+)?|\S+\.(?:sh|py|js|ts|ps1)")
_SERVICE_SUBCOMMAND = re.compile(r"[a-z][a-z\d:-]*")

# The first of these words in a tool's name, or in a program and its subcommands, tells what it does.
_VERBS: dict[Effect, str] = {
    "look": """get list ls view show status read search find fetch log logs diff describe query ask glob grep info help
        capture checks history current plan todo base""",
    "check": """test tests pytest unittest vitest jest rspec tox lint clippy ruff eslint check typecheck tsc mypy
        pyright vet build compile validate verify""",
    "action": """commit push merge rebase revert reset cherry-pick tag publish deploy upload migrate upgrade downgrade
        rollback apply destroy delete remove rm rmdir drop dropdb createdb truncate create close reopen comment reply
        review post send edit update save set insert write move rename cancel approve submit restart pay charge refund
        book transfer install uninstall scp rsync""",
}
_EFFECTS: dict[str, Effect] = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
# These count only where no verb does, as in `make release` and `add_label`, but not in `gh release list`.
_WEAKER_VERBS = frozenset(["release", "add", "backup", "schedule"])
_READERS = frozenset(
    """cat head tail nl less more bat open type get-content ls find fd tree wc sort uniq cut tr grep egrep rg ag
    select-string sed awk jq echo printf pwd which command sleep true date ps stat file diff test [ for while done fi
    export set man mkdir chmod""".split()  # noqa: SIM905
)
# These exist to change something elsewhere, so a command of theirs acts unless a word of it says otherwise.
_SERVICE_CLIENTS = frozenset(
    "gh glab aws gcloud gsutil az doctl vercel netlify fly flyctl heroku wrangler firebase kubectl helm".split()  # noqa: SIM905
)
_HARMLESS_TO_A_SERVICE = frozenset(
    """api auth login whoami config configure context version completion docs explain inspect scan head lookup filter
    top events ps cat du tail watch wait browse open download clone checkout pull exec ssh proxy forward dev serve
    template""".split()  # noqa: SIM905
)
_REHEARSAL = re.compile(
    r" --(?:dry-?run(?!=none|=false)|help|list|plan|collect-only)(?![\w-])| (?:-h|--version)$| (?:migrate|db)[ :]status"
    r"|^git (?:(?:push|clean) (?:\S+ )*-[a-z]*n|apply .*--(?:check|stat)"
    r"|tag(?: -\S+)*$|tag .*-(?:l|contains|points-at) )"
)
_SHELLS = frozenset(["bash", "sh", "zsh", "ssh"])
# Actions that no verb gives away: a new branch, a request that writes, a statement that changes a database.
_ACTION_BY_OPTION = re.compile(
    r"git (?:checkout -[bB]|switch -[cC]|branch -[dDm]|clean -|stash(?:$| pop))"
    r"|(?:curl|gh api|glab api)\b(?!.*(?:-X ?GET|--method GET|graphql(?!.*mutation)))"
    r".* (?:(?:-X ?|--method |--request )(?:POST|PUT|PATCH|DELETE)|-[dF] |-f \w+=|--(?:data|json|field|raw-field)\b)",
    re.DOTALL,
)
_DATABASE_CLIENTS = frozenset(["psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd"])
_CHANGING_SQL = re.compile(
    r"\b(?:insert into|update \S+ set|delete from|truncate|(?:drop|alter|create) (?:table|index|database|schema))\b",
    re.IGNORECASE,
)
# A call with none of these words cannot be an action, which spares an import the reading of most calls.
_SIGNS_OF_ACTION = frozenset(
    _NAME_PART.findall(" ".join([_VERBS["action"], *_WEAKER_VERBS, *_SERVICE_CLIENTS, *_DATABASE_CLIENTS]))
) | {"checkout", "switch", "branch", "clean", "stash", "curl"}  # those of _ACTION_BY_OPTION


def action_kind(tool: str, arguments: Any) -> int:
    """A number that like actions share, such as all pushes. 0 for any other call."""
    if _SIGNS_OF_ACTION.isdisjoint(_words(f"{tool} {script_in(arguments)}")) and not _is_sql(tool, arguments):
        return 0
    request = read_request(tool, arguments)
    if request.only_edits:
        return 0
    if not request.script:
        return _number([request.name]) if is_acting_tool(tool, request) else 0
    acting = [one for one in commands_in(request.script) if effect_of(one, request.script) == "action"]
    return _number(kind_of(acting)) if acting else 0


def is_acting_tool(tool: str, request: Request) -> bool:
    changes_database = _is_sql(tool, request.named) and _CHANGING_SQL.search(request.text)
    return _effect_of_name(request.name) == "action" or bool(changes_database)


def effect_of(command: Command, script: str) -> Effect:
    """What a shell is given to run, here or on another machine, counts in its place."""
    if command.program in _SHELLS and command.words[-1][0] in "'\"" and " " in command.words[-1]:
        return strongest(_own_effect(inner, script) for inner in commands_in(command.words[-1][1:-1]))
    return _own_effect(command, script)


def strongest(effects: Iterable[Effect]) -> Effect:
    found: list[Effect] = [*effects, "look"]
    return min(found, key=get_args(Effect).index)


def kind_of(commands: Iterable[Command]) -> tuple[str, ...]:
    """Their programs and their words up to the verb, as in `gh pr create`, whatever they act on."""
    kind: list[str] = []
    for command in commands:
        words = _words(" ".join([command.program, *_subcommands(command)]))
        unknown = 3 * (command.program in _SERVICE_CLIENTS)  # elsewhere, words that are no verb may be operands
        end = next((place for place, word in enumerate(words, start=1) if word in _EFFECTS), unknown)
        kind += [command.program, *words[:end]]
    return tuple(dict.fromkeys(kind))


def _is_sql(tool: str, arguments: Any) -> bool:
    return "sql" in tool or (isinstance(arguments, dict) and "sql" in arguments)


def _number(kind: Sequence[str]) -> int:
    return crc32(" ".join(kind).encode(errors="replace")) + 1


def _own_effect(command: Command, script: str) -> Effect:
    program, words = command.program, command.words
    if not words or program in _READERS or command.only_writes:
        return "look"
    if _REHEARSAL.search(" ".join(word if word == unquoted(word) else "''" for word in words)):
        return "look"
    if _ACTION_BY_OPTION.match(" ".join(words)) or (program in _DATABASE_CLIENTS and _CHANGING_SQL.search(script)):
        return "action"
    if program == "git":  # whose other commands only look or stage
        return "action" if _EFFECTS.get(next(_subcommands(command), "")) == "action" else "look"
    if program in _SERVICE_CLIENTS:
        return _effect_on_service(_words(" ".join(_subcommands(command))))
    return "check" if "--check" in words else _effect_of_name(" ".join([program, *_subcommands(command)])) or "run"


def _effect_on_service(words: Sequence[str]) -> Effect:
    """Further on, a word such as `build` names what is acted on, as in `gh workflow run build`."""
    for place, word in enumerate(words):
        if (effect := _EFFECTS.get(word)) and (effect != "check" or not place):
            return effect
        if word in _HARMLESS_TO_A_SERVICE:
            return "run"
    return "action"


def _subcommands(command: Command) -> Iterator[str]:
    operands = (word for before, word in pairwise(command.words) if before not in ("-C", "-n", "--with"))
    if command.program in _SERVICE_CLIENTS:
        return filter(_SERVICE_SUBCOMMAND.fullmatch, operands)
    return (word.rpartition("/")[2] for word in islice(filter(_SUBCOMMAND.fullmatch, operands), 3))


def _words(name: str) -> Sequence[str]:
    return " ".join(_NAME_PART.findall(name)).lower().split()


def _effect_of_name(name: str) -> Effect | None:
    words = _words(name)
    fallback: Effect | None = None if _WEAKER_VERBS.isdisjoint(words) else "action"
    verb = next(filter(_EFFECTS.__contains__, words), "")
    return _EFFECTS[verb] if verb else fallback
