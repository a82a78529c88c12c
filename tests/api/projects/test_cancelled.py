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
