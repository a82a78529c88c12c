"""Seeded fuzzing that knows the structure of its input. A finding is any exception but a refusal, or a slow answer."""

import json
import random
import shutil
import sqlite3
import time
import traceback
import zipfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rethread.api.calls.request import Request
from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.service import open_service
from rethread.api.tools.catalogue import TOOLS
from rethread.api.tools.reply import MOST_REPLY_BYTES
from rethread.api.tools.running import error_text, run_tool
from rethread.storage.errors import RethreadError
from tests.agents import tool_use
from tests.clients.test_contract import FORMATS, conversation

HANG_SECONDS = 20

ODD_NUMBERS = [0, 1, -1, 2, 2**31, 2**40, 2**63 - 1, 2**63, -(2**63), 10**30, 10**400, 1.5, 1e308, float("nan")]
ODD_TEXTS = [
    *(
        "",
        " ",
        "\n",
        "\0",
        "a\0b",
        "\ud83d",
        "\udc00x",
        "😀",
        "İẞﬃ",
        "e\u0301",
        "\u202e",
        "密",
        "..",
        "/",
        "~x",
        "*",
        "**",
        "[",
    ),
    *("x" * 300, "é" * 70_000, "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:59", "user", "assistant", "tool", "{"),
    *('{"a":' * 3000, "9" * 5000),
]
ODD_VALUES = [None, True, [], {}, [[]], [None], [{}], {"type": "text"}, *ODD_NUMBERS, *ODD_TEXTS]
QUERY_PARTS = [
    *"\"'`()[]{}*?+-~^:\\/|&!<>=.,%_#$@ \t\n",
    *(
        "AND",
        "OR",
        "NOT",
        "words:",
        "zeppelin",
        "zepelin",
        "ppel",
        "C++",
        "pve-01",
        "数据库",
        "ｶﾀｶﾅ",
        "x" * 45,
        "1e9",
        "a a a",
    ),
    *ODD_TEXTS[:18],
]
DATES = ["2h", "9" * 30 + "d", "yesterday", "0001-01-01", "9999-12-31", "2027-02-30", "1e99h", "24:00", "10:00+99:00"]
_NEST = "«nest»"


class Findings(dict):
    """One example for each place where something failed."""

    trials = 0

    @contextmanager
    def watching(self, example, trials=1):
        self.trials += trials
        started = time.monotonic()
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [
                frame for frame in frames if "site-packages" not in frame.filename and "/lib/" not in frame.filename
            ]
            place = f"{type(error).__name__} at {'/'.join(Path(ours[-1].filename).parts[-2:])}:{ours[-1].lineno}"
            self.setdefault(place, f"{ascii(str(error))[:150]} from {ascii(example)[:300]}")
        if time.monotonic() - started > HANG_SECONDS:
            self.setdefault("a hang", ascii(example)[:300])


async def answer(service, tool, /, **arguments):
    try:
        reply = await run_tool(service, Request(), tool, arguments)
    except RethreadError as error:
        reply = error_text(error)
    assert len(reply.encode()) <= MOST_REPLY_BYTES or tool == "compact"
    return reply


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def mutate(value, chance):
    """Drop, repeat, move, wrap or replace a few of the members of a JSON list, at any depth."""
    for _ in range(chance.choice((1, 2, 4, 8, 16))):
        if not (places := list(_places(value))):
            break
        (holder, key), (source, other) = chance.choices(places, k=2)
        alike = [near[name] for near, name in places if name == key]
        change = chance.choice(
            [
                *chance.choices(ODD_VALUES, k=4),
                chance.choice(ODD_TEXTS if isinstance(holder[key], str) else ODD_NUMBERS),
                chance.choice(alike),
                source[other],
                [holder[key]] * 2,
                _NEST,
            ]
        )
        if chance.random() < 0.1:
            del holder[key]
        elif isinstance(holder, list) and chance.random() < 0.5:
            holder.insert(key, json.loads(json.dumps(chance.choice(holder))))
        else:
            holder[key] = json.loads(json.dumps(change))
    return value


def _dumped(value, chance):
    depth = chance.choice((150, 400, 900, 980, 5000))
    return json.dumps(value).replace(json.dumps(_NEST), '{"a":[' * (depth // 2) + "]}" * (depth // 2))


def _mutated_json(text, chance):
    with suppress(ValueError):
        documents = [json.loads(text)]
        return "\n".join(_dumped(document, chance) for document in mutate(documents, chance))
    records = []
    for line in text.split("\n"):
        with suppress(ValueError):
            records.append(json.loads(line))
    return "".join(_dumped(record, chance) + "\n" for record in mutate(records, chance))


def _mutate_database(path, chance):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        tables = [row["name"] for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = [(table, row) for table in tables for row in connection.execute(f"SELECT rowid AS n, * FROM {table}")]
        table, row = chance.choice(rows)
        column = chance.choice([*row.keys()[1:], *["data"] * 5 * ("data" in dict(row))])
        with suppress(sqlite3.Error, ValueError, OverflowError):
            value = _mutated_json(row[column], chance) if column == "data" else chance.choice([b"\xff", *ODD_VALUES])
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (value, row["n"]))


def mutate_file(path, chance):
    data = path.read_bytes()
    if chance.random() < 0.15:
        cut = chance.randrange(len(data))
        path.write_bytes(data[:cut] + chance.choice([b"", chance.randbytes(4) + data[cut + 4 :], data]))
    elif data.startswith(b"SQLite"):
        _mutate_database(path, chance)
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, _mutated_json(text, chance))
    else:
        path.write_text(_mutated_json(data.decode(), chance), encoding="utf-8")


def _sample(form, folder):
    writer = conversation(form, folder)
    form.inject(writer, "The date has changed.")
    if form.has_compactions:
        writer.compact()
    writer.tool("Edit", {"file_path": "/srv/shop/a.py", "todos": [{"content": "a", "status": "pending"}]}, "done")
    writer.user("Scrap that, and never touch the API.")
    return writer.path


async def fuzz_readers(folder, rounds, seed=0, samples=()):
    """Import mutants of every format, and of the files in `samples`, and use the threads that come of them."""
    chance, findings = random.Random(seed), Findings()
    async with open_service(folder / "store") as service:
        for number in range(rounds):
            paths = [_sample(form, folder / f"{number}-{place}") for place, form in enumerate(FORMATS)]
            for original in chance.sample(samples, min(len(samples), 6)):
                paths.append(Path(shutil.copyfile(original, folder / f"{number}-0" / original.name)))
            for path in paths:
                mutate_file(path, chance)
            with findings.watching(f"the files in {folder / str(number)}-*", len(paths)):
                report = await import_sources(service, find_sources(paths))
                for thread in (await service.store.threads.get_many(report.thread_ids)).values():
                    await answer(service, "thread_hint", thread=thread.name)
                    await answer(service, "context_status", thread=thread.name)
                    await answer(service, "list_history", thread=thread.name, window=1)
                await answer(service, "list_history", scope="all")
                await answer(service, "search_history", query="column", scope="all", recent_first=True)
    return findings


def _messages():
    call = {"type": "tool_use", "id": "c2", "name": "TodoWrite", "input": {"todos": [{"content": "a", "status": "x"}]}}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    return [
        {
            "role": "user",
            "content": "Move pve-01 to the zeppelin's 数据库, in C++.",
            "timestamp": "2027-01-01T10:00:00",
        },
        *tool_use("c1", "Bash", {"command": "rm -rf ./out"}, 'Exit code 1: a lone " quote ' + "x" * 50),
        {"role": "assistant", "content": [{"type": "text", "text": "İẞﬃ ｶﾀｶﾅ 😀"}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c2", "content": [image]}]},
        {"type": "function_call", "call_id": "c3", "name": "apply_patch", "arguments": '{"input": "*** Add File: a"}'},
    ]


def _argument(name, schema, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD_VALUES)
    if name == "messages":
        messages = mutate(_messages(), chance)
        return chance.choice([messages, _dumped(messages, chance)])
    if "enum" in schema or schema["type"] == "boolean":
        return chance.choice(schema.get("enum", [True, False]))
    if schema["type"] == "integer":
        return chance.choice([*ODD_NUMBERS, 10**5000, *range(1, 20), 1000, 50_000])
    usual = {"since": DATES, "until": DATES, "path": ["a.md"], "target": ["zeppelin"], "source": ["#1", "pve-01"]}
    if name in usual and chance.random() < 0.7:
        return chance.choice(usual[name])
    return "".join(chance.choices(QUERY_PARTS, k=chance.choice((1, 1, 2, 3, 8, 200))))


async def fuzz_calls(folder, trials, seed=0):
    """Call every tool, and search above all, with odd arguments."""
    chance, findings = random.Random(seed), Findings()
    async with open_service(folder / "store") as service:
        await answer(service, "append_history", thread="t", messages=_messages())
        for _ in range(trials):
            tool = TOOLS[chance.choice([*TOOLS, *["search_history"] * 8, "append_history"])]
            arguments = {"thread": "t"} | {
                name: _argument(name, schema, chance)
                for name, schema in tool.schema["properties"].items()
                if name in tool.schema.get("required", ()) or chance.random() < (0.03 if name == "thread" else 0.15)
            }
            shown = {name: "10**5000" if value == 10**5000 else value for name, value in arguments.items()}
            with findings.watching((tool.name, shown)):
                await answer(service, tool.name, **arguments)
    return findings
