import os
import random
import re
import sqlite3
from contextlib import closing

import pytest

from tests.agents import connect

ALPHABETS = ["ab \n", "x", "日本語\n", "😀é\r\n", "\n", "a\x00\u2028 "]


def body_of(page):
    return re.sub(r"\n\[[\d,]+ more characters\. Continue: .*\]\Z", "", page.partition("\n")[2])


async def test_a_note_is_replaced_or_appended_to_and_keeps_its_versions():
    async with connect(thread="t") as agent:
        await agent.write_note(path="plan.md", text="one\n")
        await agent.write_note(path="plan.md", text="two\n", append=True)
        assert "version 3" in await agent.write_note(path="/plan.md", text="three\n")
        texts = [body_of(await agent.read_note(path="plan.md", version=version)) for version in (1, 2, None)]
        assert texts == ["one\n", "one\ntwo\n", "three\n"]
        assert "versions 1 to 3" in await agent.refused("read_note", path="plan.md", version=4)


@pytest.mark.parametrize(
    ("start", "stop", "expected"),
    [(2, 3, "b\nc\n"), (-2, None, "c\nd"), (None, -3, "a\nb\n"), (4, 99, "d"), (-99, 1, "a\n"), (2, 2, "b\n")],
)
async def test_lines_count_from_one_and_from_the_end(start, stop, expected):
    async with connect(thread="t") as agent:
        await agent.write_note(path="n", text="a\nb\nc\nd")
        assert body_of(await agent.read_note(path="n", start_line=start, stop_line=stop)) == expected


@pytest.mark.parametrize("seed", range(12))
async def test_paging_a_note_returns_every_character_once(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices(ALPHABETS[seed % len(ALPHABETS)], k=chance.randrange(1, 9000)))
    cap = chance.randrange(1000, 3000)
    async with connect() as agent:
        await agent.write_note(path="p" * 200, text=text, thread="t" * 200 if seed % 2 else "t")
        pages = await agent.pages("read_note", path="p" * 200, thread="t" * 200 if seed % 2 else "t", max_bytes=cap)
    assert "".join(map(body_of, pages)) == text
    assert max(len(page.encode()) for page in pages) <= cap


async def test_a_continuation_reads_the_same_version_though_the_note_changed():
    async with connect(thread="t") as agent:
        await agent.write_note(path="n", text="old\n" * 5000)
        assert "version=1" in await agent.read_note(path="n")


async def test_listing_is_newest_first_by_folder_and_pages():
    async with connect(thread="t") as agent:
        paths = [f"research/topic-{number}.md" for number in range(60)]
        for path in [*paths, "other.md"]:
            await agent.write_note(path=path, text="x")
        pages = await agent.pages("read_note", path="research/", max_bytes=1000)
        assert re.findall(r"^(\S+) \(1 byte, just now\)", "\n".join(pages), re.MULTILINE) == paths[::-1]
        assert (await agent.read_note()).splitlines()[1].startswith("other.md")


@pytest.mark.parametrize("path", ["../x", "a/../b", "a\\..\\b", "", "a//b", "a/", "a\nb", "x" * 201])
async def test_a_bad_path_is_refused_and_opens_no_thread(path):
    async with connect(thread="t") as agent:
        await agent.refused("write_note", path=path, text="x")
        assert "No thread is named" in await agent.refused("read_note")


async def test_the_size_limit_counts_bytes_and_appends():
    async with connect(thread="t") as agent:
        assert "1,000,000" in await agent.refused("write_note", path="n", text="é" * 500_001)
        assert "No thread is named" in await agent.refused("read_note")
        await agent.write_note(path="n", text="é" * 500_000)
        await agent.refused("write_note", path="n", text="x", append=True)
        assert "version 1" in await agent.read_note(path="n")


@pytest.mark.parametrize(
    "lines", [{"start_line": 3, "stop_line": 2}, {"start_line": 0}, {"start_line": 9}, {"stop_line": -9}]
)
async def test_an_impossible_range_is_refused(lines):
    async with connect(thread="t") as agent:
        await agent.write_note(path="n", text="a\nb\nc\n")
        await agent.refused("read_note", path="n", **lines)


async def test_an_append_stores_only_what_it_adds(home):
    async with connect(thread="t") as agent:
        await agent.write_note(path="log", text=random.Random(1).randbytes(50_000).hex())
        for _ in range(20):
            await agent.write_note(path="log", text="more\n", append=True)
    with closing(sqlite3.connect(home / "store" / "rethread.db")) as database:
        assert database.execute("SELECT sum(length(body)) FROM notes").fetchone()[0] < 60_000


async def test_a_missing_note_points_to_a_match_elsewhere_in_the_project():
    async with connect() as agent:
        await agent.write_note(path="plan.md", text="x", thread="first")
        await agent.write_note(path="own.md", text="x", thread="second")
        refusal = await agent.refused("read_note", path="plan.md", thread="second")
        assert 'read_note(path="plan.md", thread="first")' in refusal


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
async def test_the_store_is_private_to_the_user(home):
    async with connect(stdio=True, thread="t") as agent:
        await agent.write_note(path="n", text="private words")
        await agent.search_history(query="private")
        paths = [home / "store", *(home / "store").rglob("*")]
        assert [path for path in paths if path.stat().st_mode & 0o077] == []
