from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from rethread.adapters.langchain import RethreadMiddleware
from rethread.api import BlockingRethread, RethreadError
from tests.adapters.scenario import CONTEXT_WINDOW, read_log
from tests.api.library.test_messages import SECRET

CONFIG = {"configurable": {"thread_id": "t"}}


class Model(BaseChatModel):
    respond: object
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        return ChatResult(generations=[ChatGeneration(message=self.respond(messages))])


def scripted(*replies):
    """A model, and the requests that it got."""
    requests, left = [], iter(replies)

    def respond(messages):
        requests.append(messages)
        return AIMessage(reply) if isinstance(reply := next(left), str) else reply

    return Model(respond=respond), requests


def call(name, call_id="c", **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": call_id}])


def run(model, given, tools=(), middleware=(), **settings):
    """Each is as after a restart."""
    with BlockingRethread() as rethread:
        ours = RethreadMiddleware(context_window=CONTEXT_WINDOW, rethread=rethread)
        agent = create_agent(model, tools, middleware=[ours, *middleware], **settings)
        return agent.invoke(given if isinstance(given, Command) else {"messages": given}, CONFIG)["messages"]


def test_messages_come_back_equal():
    signature = f"c2ln {SECRET}"
    thinking = AIMessage(
        [{"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": signature}}, "Looking."],
        tool_calls=[{"name": "read_log", "args": {"number": "x"}, "id": "a"}],
        invalid_tool_calls=[{"name": "read_log", "args": "{", "id": "b", "error": None}],
        additional_kwargs={"reasoning_content": "So.", "__gemini_function_call_thought_signatures__": {"a": signature}},
    )
    model, requests = scripted(thinking, "Done.", "Done.")
    first = run(model, [HumanMessage("Go.", name="ash")], [read_log])
    run(model, ["Again."])
    assert requests[-1][:-1] == first
    assert [message.status for message in first if message.type == "tool"] == ["error", "error"]


@pytest.mark.parametrize("kind", ["image", "file", "audio", "video"])
def test_an_attachment_is_sent_and_never_stored(kind):
    model, requests = scripted("Done.", "Done.")
    run(model, [HumanMessage([{"type": kind, "base64": "QUJDRA==", "mime_type": "any/thing"}])])
    run(model, ["Again."])
    assert ["QUJDRA==" in str(request) for request in requests] == [True, False]


def test_the_apis_own_compaction_begins_a_window_and_goes_back_unchanged():
    compacting = call("read_log", "b", number=2)
    compacting.content = [{"type": "compaction", "content": "So far.", "signature": SECRET}]
    model, requests = scripted(call("read_log", "a", number=1), compacting, "Done.", "Done.")
    run(model, ["Go."], [read_log])
    run(model, ["Again."])
    for request in requests[2:]:
        assert compacting.content in [message.content for message in request]
        assert [str(request).count(text) for text in ("log 1 line 7:", "log 2 line 7:", "[Rethread hint]")] == [0, 1, 1]


def test_a_history_that_the_program_keeps_as_text_is_stored_once_under_the_present_system_message():
    model, requests = scripted("OK", "OK", "OK")
    history = []
    for day in ("Monday", "Tuesday", "Friday"):
        history.append(("user", "more"))
        history.append(("assistant", run(model, [("system", day), *history])[-1].text))
    assert [message.text for message in requests[-1]] == ["Friday", "more", "OK", "more", "OK", "more"]


def test_a_run_that_waited_for_approval_resumes_in_its_compacted_window_and_the_state_stays_whole():
    @tool(return_direct=True)
    def publish() -> str:
        """Publish."""
        return "published"

    model, requests = scripted(*(call("read_log", f"c{n}", number=n) for n in range(9)), call("publish"), "Done.")
    approval = HumanInTheLoopMiddleware({"publish": True})
    settings = {"tools": [read_log, publish], "middleware": [approval], "checkpointer": InMemorySaver()}
    run(model, ["Go."], **settings)
    assert len(run(model, Command(resume={"decisions": [{"type": "approve"}]}), **settings)) == 21
    run(model, ["And?"])
    assert requests[-1][0].text.startswith("[Rethread hint]")
    assert [message.text for message in requests[-1][-3:]] == ["", "published", "And?"]


def test_one_agent_serves_many_customers_at_once_and_each_finds_only_their_own():
    def respond(messages):
        last = messages[-1]
        return AIMessage(last.text) if last.type == "tool" else call("search_history", query="parcel", scope="all")

    def serve(owner):
        return agent.invoke({"messages": [f"Where is parcel {owner}?"]}, CONFIG, context=owner)["messages"][-1].text

    owners = [f"shop{number:02}" for number in range(12)]
    with BlockingRethread() as rethread, ThreadPoolExecutor(6) as pool:
        ours = RethreadMiddleware(context_window=8000, owner=lambda run: run.context, reach="all", rethread=rethread)
        agent = create_agent(Model(respond=respond), middleware=[ours], context_schema=str)
        answers = list(pool.map(serve, owners))
    assert [[owner for owner in owners if owner in answer] for answer in answers] == [[owner] for owner in owners]


@pytest.mark.parametrize("before", [[], ["Hello.", AIMessage("Hello.")]])
@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_task_that_is_not_the_users_outlasts_compactions_and_does_not_become_the_users(role, before):
    task = SystemMessage("Audit port 48211.") if role == "system" else ChatMessage("Audit port 48211.", role=role)
    model, requests = scripted(*(call("read_log", f"c{n}", number=n) for n in range(16)), "Done.")
    run(model, [*before, task], [read_log])
    assert "window 3" in requests[-1][1].text
    assert requests[-1][0] == task
    with BlockingRethread() as rethread:
        assert rethread.wait(rethread.thread("t").search("48211", role="user")).hits == []


def test_a_model_that_cannot_compact_gets_a_local_summary_and_a_warning(caplog):
    model, requests = scripted(*(call("read_log", f"c{n}", number=n) for n in range(9)), "Done.")
    with BlockingRethread() as rethread:
        ours = RethreadMiddleware("t", context_window=CONTEXT_WINDOW, strategy="remote", rethread=rethread)
        create_agent(model, [read_log], middleware=[ours]).invoke({"messages": ["Go."]})
    assert requests[-1][0].text.startswith("[Rethread hint]")
    assert "ChatAnthropic" in caplog.text


def test_a_run_without_a_name_is_told_how_to_give_one():
    agent = create_agent(scripted()[0], middleware=[RethreadMiddleware(context_window=8000)])
    with pytest.raises(RethreadError, match="thread_id"):
        agent.invoke({"messages": ["Go."]})


def test_a_history_of_text_is_stored_once_after_a_failed_run_and_another_image_is_a_new_message():
    def showing(animal):
        return HumanMessage([{"type": "text", "text": "And this?"}, {"type": "image", "url": f"file:{animal}"}])

    history = [("user", "Go."), ("assistant", "Done."), ("user", "Read.")]
    model, requests = scripted("Done.", call("read_log", number=1))
    run(model, history[:1])
    for given in (history, [*history, showing("cat")], [showing("dog")]):
        with pytest.raises((RuntimeError, StopIteration)):  # the model has no more replies
            run(model, given, [read_log])
    assert [message.text[:5] for message in requests[-1][:-2]] == ["Go.", "Done.", "Read.", "", "log 1"]
    assert [message.content for message in requests[-1][-2:]] == [showing("cat").content, showing("dog").content]
