import re
import runpy
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from rethread.api.settings import Settings, load_settings
from rethread.cli import command
from tests.test_examples import ROOT, run_python

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def examples(*languages):
    fence = re.compile(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(fence.findall(page.read_text(encoding="utf-8")))
    ]


def test_the_generated_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `python docs/generate.py`"


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs(code, tmp_path):
    assert "Error" not in run_python("-c", code, cwd=tmp_path)


@pytest.mark.parametrize(
    "text", [block for block in examples("toml") if tomllib.loads(block.values[0]).keys() & Settings.__struct_fields__]
)
def test_a_settings_example_loads(text, tmp_path):
    (tmp_path / "config.toml").write_text(text, encoding="utf-8")
    assert load_settings(tmp_path) != Settings()


@pytest.mark.parametrize(
    "line",
    sorted(
        {
            line
            for block in examples("sh", "bash")
            for line in re.findall(r"^rethread ([^|>&\n]*)", block.values[0], re.M)
        }
    ),
)
def test_a_command_example_is_accepted_by_the_command(line):
    current, arguments = command, shlex.split(line, comments=True)
    context = click.Context(current)
    while isinstance(current, click.Group) and arguments and (inner := current.get_command(context, arguments[0])):
        current, arguments = inner, arguments[1:]
    assert current is not command
    current.make_context("rethread", arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_between_pages_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", Path(path).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
