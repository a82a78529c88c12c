import pytest

from tests.agents import connect

MARK = "'redis cache' was CANCELLED"


async def test_work_cancelled_in_one_thread_is_marked_wherever_another_finds_it(shop):
    async with connect() as agent:
        monday, tuesday, today = (agent.given(thread=name) for name in ("monday", "tuesday", "today"))
        [request, _] = await monday.say("Add a redis cache to the cart.", "I will start on the redis cache.")
        await monday.write_note(path="plan.md", text="Next: finish the redis cache.", scope="project")
        await tuesday.say("Drop the redis cache.")
        await tuesday.record_decision(kind="cancel_goal", target="redis cache", source="Drop the redis cache")
        await today.say("Where were we?")

        async def marked():
            replies = [
                await today.search_history(query="cart", scope="project"),
                await today.read_history(id=request),
                await today.read_note(path="plan.md", scope="project"),
                (await today.list_history(scope="project", since="1h")).partition('thread="monday"')[2],
                await monday.list_history(role="user"),
                await monday.read_history(),
                await monday.thread_hint(),
            ]
            return [MARK in reply for reply in replies]

        assert await marked() == [True] * 7
        [later] = await today.say("Tell me about a redis cache.")
        assert MARK not in await today.read_history(id=later)
        await tuesday.say("Bring back the redis cache.")
        await tuesday.record_decision(kind="restore_goal", target="redis cache", source="Bring back the redis cache")
        assert await marked() == [False] * 7


async def test_a_cancellation_marks_neither_another_project_nor_work_that_was_finished(shop, monkeypatch):
    async with connect() as agent:
        done, blog, tuesday = (agent.given(thread=name) for name in ("done", "blog", "tuesday"))
        await done.say("Add a redis cache.")
        for kind in ("add_goal", "complete_goal"):
            await done.record_decision(kind=kind, target="redis cache")
        await tuesday.say("Hello.")
        monkeypatch.chdir(shop.parent)
        await blog.say("Add a redis cache.")
        await tuesday.record_decision(kind="cancel_goal", target="redis cache")
        assert MARK not in await done.read_history() + await blog.read_history()


@pytest.mark.parametrize("kind", ["restore_goal", "add_goal"])
async def test_rewinding_the_turn_that_took_work_up_again_leaves_it_marked(claude_code, kind):
    async with claude_code() as start:
        monday, tuesday = start("Add a redis cache to the cart."), start("Drop the redis cache.")
        await monday.agent.thread_hint()
        await tuesday.agent.record_decision(kind="cancel_goal", target="redis cache", source="Drop the redis cache")
        later = tuesday if kind == "restore_goal" else start()
        before, words = later.session.leaf, "Bring back the redis cache."
        cited = {"source": words} if kind == "restore_goal" else {}
        await later.hears(words).agent.record_decision(kind=kind, target="redis cache", **cited)
        assert MARK not in await monday.agent.read_history()
        later.session.leaf = before
        await later.hears("Something else.").agent.thread_hint()
        assert MARK in await monday.agent.read_history()
