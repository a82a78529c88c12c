"""Makes the files beside this one with the code of commit e110cff, the last release to write format 1.

    mkdir -p old/rethread && git archive e110cff | tar -x -C old/rethread
    PYTHONPATH=old:old/rethread python -P tests/storage/format_1/make.py

The conversations are invented. Whatever mentions a xylocarp is forgotten.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from tests.agents import connect, rethread, tool_use
from tests.transcripts import ClaudeSession, CodexRollout

HERE = Path(__file__).absolute().parent


def write_transcripts(home):
    session = ClaudeSession(home, "parser")
    session.user("Port the parser, and never touch the vendored grammar.")
    session.tool("Bash", {"command": "make"}, "错误 " * 200, is_error=True)
    session.user("The gate opens to the word xylocarp")
    before_rewind = session.assistant("Understood.")["uuid"]
    session.user("Try a table-driven lexer")
    session.assistant("Trying it.")
    session.leaf = before_rewind
    session.user("Write the lexer by hand")
    session.compact()
    session.fork(session.records[:3]).user("Port the printer instead")
    ClaudeSession(home, "parser", "a1").user("Read the grammar")
    CodexRollout(home, cwd="/srv/vault").user("Hide the xylocarp in the vault")
    messages = [{"role": "user", "content": "Is a xylocarp a fruit?"}, {"role": "assistant", "content": "A woody one."}]
    (home / "botany.json").write_text(json.dumps(messages), encoding="utf-8")


async def talk():
    async with connect(thread="shop") as agent:
        request, *_ = await agent.say("Add a redis cache", "ok", "ok", "ok")
        await agent.feed(*tool_use("c1", "grep", {"pattern": "x"}, "nul \0 kept"), key="batch", context_window=50_000)
        await agent.write_note(path="plan.md", text=f"See #{request}\n")
        await agent.write_note(path="plan.md", text="Measure first\n", append=True)
        await agent.write_note(path="gate.md", text="xylocarp")
        await agent.record_decision(kind="add_goal", target="redis cache", source=f"#{request}")
        [cancel] = await agent.say("Scrap the redis cache")
        await agent.record_decision(kind="cancel_goal", target="redis cache", source=f"#{cancel}")
        await agent.compact(strategy="summary")
        await agent.given(thread="sequel").thread_hint(continue_from="shop")
        await agent.write_note(path="plan.md", text="Rewritten after the hand-over")
        await agent.record_decision(kind="add_goal", target="invoices")
        await agent.say("Said after the hand-over")
        await agent.given(thread="sequel").say("Carry on with the shop")
        await agent.given(thread="doomed").say("The newest item names a xylocarp")


def forget():
    lines = map(json.loads, rethread("export", "-f", "jsonl").stdout.splitlines())
    [secret] = [line["id"] for line in lines if line.get("text", "").startswith("The gate opens")]
    rethread("export", HERE / "before_forgetting.jsonl", "--force")
    for target in (
        [secret],
        ["--project", "/srv/vault"],
        ["--thread", "botany"],
        ["--thread", "doomed"],
        ["--thread", "shop", "--note", "gate.md"],
    ):
        rethread("forget", *target, "--yes")


def main(home):
    os.environ.clear()
    os.environ.update(HOME=str(home), RETHREAD_HOME=str(home / "store"), PYTHONPATH=PYTHONPATH)
    write_transcripts(home)
    rethread("import")
    rethread("import", home / "botany.json")
    asyncio.run(talk())
    forget()
    rethread("token", "create", "team")
    rethread("export", HERE / "export.jsonl", "--force")
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(1,)]
    shutil.copyfile(home / "store" / "rethread.db", HERE / "store.sqlite")
    shutil.rmtree(HERE / "transcripts", ignore_errors=True)
    shutil.copytree(home / ".claude" / "projects", HERE / "transcripts")
    for path in [home / "botany.json", *home.glob(".codex/**/*.jsonl")]:
        shutil.copy(path, HERE / "transcripts")


if __name__ == "__main__":
    PYTHONPATH = os.pathsep.join(str(Path(path).absolute()) for path in os.environ["PYTHONPATH"].split(os.pathsep))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(Path(folder))
