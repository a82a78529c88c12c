"""The `rethread` command. Each command imports what it needs when it runs, so that all start quickly."""

import io
import os
import sys

import click

from .admin.demo import demo
from .admin.doctor import doctor
from .admin.hook import hook
from .admin.quota import quota
from .admin.serve import serve
from .admin.setup import setup
from .admin.team import team
from .admin.token import token
from .admin.ui import ui
from .data.database import database
from .data.export import export
from .data.forget import forget
from .data.importing import import_command
from .data.share import share
from .data.sync import sync
from .history.activity import changes, failures
from .history.decisions import decisions
from .history.hint import hint
from .history.notes import notes
from .history.opener import opener
from .history.recap import recap
from .history.rules import rules
from .history.search import search
from .history.show import show
from .history.threads import threads
from .history.unpin import unpin
from .windows_paths import expand_path_parameters


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="For shell completion, source the output of `_RETHREAD_COMPLETE=bash_source rethread` (or zsh_, fish_).",
)
@click.version_option(package_name="rethread-mcp")
def command() -> None:
    """Let an agent survive the end of its context window."""


for subcommand in (
    setup,
    doctor,
    serve,
    hook,
    demo,
    import_command,
    export,
    forget,
    sync,
    share,
    token,
    team,
    quota,
    database,
    threads,
    search,
    show,
    notes,
    rules,
    decisions,
    hint,
    opener,
    unpin,
    recap,
    changes,
    failures,
    ui,
):
    command.add_command(subcommand)


def main(platform: str = sys.platform) -> None:
    os.umask(0o077)  # the index's files are made by tantivy, which takes no mode
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if platform == "win32":
        expand_path_parameters(command)
    command(prog_name="rethread", windows_expand_args=False)
