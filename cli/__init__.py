"""The `rethread` command. Each command imports what it needs when it runs, so that all start quickly."""

import io
import os
import sys

import click

from .demo import demo
from .doctor import doctor
from .export import export
from .forget import forget
from .hint import hint
from .hook import hook
from .importing import import_command
from .notes import notes
from .recap import recap
from .search import search
from .serve import serve
from .setup import setup
from .show import show
from .threads import threads
from .token import token
from .ui import ui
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
    token,
    threads,
    search,
    show,
    notes,
    hint,
    recap,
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
