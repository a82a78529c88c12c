"""What a service with many customers needs."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rethread.api import BlockingRethread, Rethread, RethreadError
from tests.agents import tool_use
from tests.api.library.test_messages import store_bytes
from tests.api.tools.test_compact import user


async def test_each_owner_lists_titles_searches_and_forgets_only_their_own_threads(home):
    async with Rethread.open() as rethread:
        for owner in ("ash", "birch"):
            for name in ("a", "b", "c"):
                await rethread.thread(name, owner=owner).append([user(f"Parcel {owner}{name}zz is late.")])
        mine = rethread.thread("a", owner="ash")
        await mine.set_title("Lost parcel")
        page = await rethread.threads(owner="ash", limit=2)
        listed = page + await rethread.threads(owner="ash", after=page[-1])
        assert [(one.name, one.title[:11]) for one in listed] == [
            *(("c", "Parcel ashc"), ("b", "Parcel ashb"), ("a", "Lost parcel"))
        ]
        assert await rethread.threads() == []

        first = await rethread.search("parcel", owner="ash", limit=2)
        hits = first.hits + (await rethread.search("parcel", owner="ash", cursor=first.cursor)).hits
        assert sorted(hit.snippet for hit in hits) == [f"Parcel ash{name}zz is late." for name in "abc"]
        assert [(hit.id, hit.thread.name) for hit in (await mine.search("parcel", since="1h")).hits] == [(1, "a")]
        assert (await rethread.thread("new", owner="ash").search("parcel")).hits == []

        await mine.forget()
        await rethread.forget(owner="birch")
        assert [one.name for one in await rethread.threads(owner="ash")] == ["c", "b"]
        assert [word in store_bytes(home) for word in (b"ashazz", b"birchazz", b"ashbzz")] == [False, False, True]
        await mine.append([user("Hello again.")])
        assert await mine.messages() == [user("Hello again.")]
        for wrong in (rethread.forget(owner=None), mine.search("parcel", role="boss"), rethread.threads(limit=-1)):
            with pytest.raises(RethreadError):
                await wrong


async def test_two_hundred_threads_at_once_lose_nothing():
    async def converse(thread, number):
        said = [[user(f"Ask {number}.")], tool_use("c", "sh", {"n": number}, f"Output {number}.")]
        for messages in said:
            await thread.append(messages)
        await thread.call_tool("write_note", {"path": "checkpoint.md", "text": f"Note {number}."})
        window = (await thread.compact("summary", keep="tail")).messages
        assert f"Note {number}." in window[0]["content"]
        assert window[2:] == [*said[0], *said[1]]
        return window + (await thread.append([user(f"Bye {number}.")])).messages

    def threads_of(rethread):
        return [rethread.thread(f"t{number // 2}", owner=f"o{number % 2}") for number in range(200)]

    async with Rethread.open() as rethread:
        windows = await asyncio.gather(*map(converse, threads_of(rethread), range(200)))
    async with Rethread.open() as rethread:
        assert await asyncio.gather(*(thread.messages() for thread in threads_of(rethread))) == windows


def test_code_without_an_event_loop_waits_from_any_thread_and_a_closed_store_says_so():
    with BlockingRethread() as rethread, ThreadPoolExecutor(8) as pool:
        thread = rethread.thread("t")
        list(pool.map(lambda number: rethread.wait(thread.append([user(str(number))])), range(40)))
        assert sorted(int(message["content"]) for message in rethread.wait(thread.messages())) == list(range(40))
        with pytest.raises(RethreadError, match="malformed"):
            rethread.wait(thread.append([{}]))
    with pytest.raises(RethreadError, match="closed"):
        rethread.wait(thread.messages())


async def test_threads_may_share_a_title_and_get_it_again():
    async with Rethread.open() as rethread:
        for name in ("a", "b", "b"):
            await rethread.thread(name).set_title("Lost parcel")
        assert [one.title for one in await rethread.threads()] == ["Lost parcel"] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
def test_a_program_that_never_closes_its_store_exits_and_so_does_its_forked_worker():
    program = """
import os, sys
from rethread.api import BlockingRethread, RethreadError
rethread = BlockingRethread()
thread = rethread.thread("t")
rethread.wait(thread.append([{"role": "user", "content": "Go."}]))
if os.fork():
    os.wait()
    print(rethread.wait(thread.messages())[0]["content"])
else:
    try:
        rethread.wait(thread.messages())
    except RethreadError as error:
        print(error)
"""
    command = [sys.executable, "-Wignore::DeprecationWarning", "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert (done.stderr, "forked" in done.stdout, done.stdout.split()[-1]) == ("", True, "Go.")
