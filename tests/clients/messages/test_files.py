import json

from ..imported import imported


def said(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def saved(home, *records, name="run.json"):
    (path := home / name).write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    return path


async def test_each_line_that_holds_a_conversation_is_a_thread(home):
    stored = await imported(saved(home, {"messages": said("Hi.", "Hello.")}, said("Hi.", "Hello."), {"other": 1}))
    assert (len(stored.threads), len(stored.items)) == (2, 4)
    assert list(stored.report.unreadable.values()) == [1]


async def test_an_object_with_one_message_a_line_is_not_taken_for_json_lines(home):
    (path := home / "run.json").write_text(json.dumps({"messages": said("Hi.", "Hello.")}, indent=0), encoding="utf-8")
    assert (await imported(path)).texts() == ["Hi.", "Hello."]


async def test_a_new_run_saved_over_the_last_is_a_new_thread(home):
    system = {"role": "system", "content": "Be brief."}
    for request in ("Fix the login.", "Fix the search."):
        stored = await imported(saved(home, [system, *said(request, "Done.")]))
    assert [thread.title for thread in stored.threads] == ["Fix the login.", "Fix the search."]


async def test_a_trajectorys_observations_and_demonstration_are_not_the_users_word(home):
    history = [
        {"role": "user", "content": "An example.", "is_demo": True},
        {"role": "user", "content": "Fix the login."},
        {"role": "assistant", "content": "Looking.", "action": "ls"},
        {"role": "user", "content": "login.py"},
    ]
    steps = [{"action": "ls", "observation": "long " * 100_000}]
    stored = await imported(
        saved(home, {"cost": float("nan"), "trajectory": steps, "history": history}, name="login.traj")
    )
    assert [item.kind for item in stored.items] == ["context", "message", "message", "result"]


async def test_once_an_agent_answers_itself_in_the_users_role_its_last_output_is_a_result_too(home):
    path = saved(home, said("Fix it.", "ls", "<returncode>0</returncode>\n<output></output>", "submit", "diff --git"))
    assert (await imported(path)).texts("user") == ["Fix it."]


async def test_responses_items_and_gemini_parts_are_read(home):
    call = {"type": "function_call", "name": "ls", "arguments": "{}", "call_id": "1"}
    request = {"input": [*said("List."), call, {"type": "function_call_output", "call_id": "1", "output": "a.py"}]}
    contents = [
        {"role": "user", "parts": [{"text": "List."}]},
        {"role": "model", "parts": [{"functionCall": {"name": "ls", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {"output": "a.py"}}}]},
    ]
    stored = await imported(saved(home, request, {"contents": contents}))
    assert [(item.kind, item.tool) for item in stored.items] == [
        ("message", None),
        ("call", "ls"),
        ("result", "ls"),
    ] * 2
    assert stored.texts(kind="result") == ["a.py"] * 2


async def test_a_message_stored_without_its_thinking_and_images_is_not_stored_again(home):
    call = {"function": {"name": "zoom", "arguments": {"by": 2}}}
    bare = [*said("What is this?", "A heron."), {"role": "assistant", "content": "Closer.", "tool_calls": [call]}]
    whole = [{**bare[0], "images": ["aGk="]}, {**bare[1], "thinking": "Long legs."}, {**bare[2], "reasoning": "Small."}]
    await imported(saved(home, bare))
    stored = await imported(saved(home, [*whole, *said("Thanks.")]))
    assert (stored.texts(), len(stored.items)) == (["What is this?", "A heron.", "Closer.", "Thanks."], 5)
    fresh = await imported(saved(home, whole), folder=home / "fresh")
    assert [item.kind for item in fresh.items] == ["message", "thinking", "message", "thinking", "message", "call"]
