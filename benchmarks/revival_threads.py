"""Generated threads in which the user calls work off while old plans for it lie about, and the check for revival.

Work is revived if a passage that the model gets shows it, and nothing in that passage says that it is off.
"""

import json
import random
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from rethread.api import Thread

Message = dict[str, Any]


class Work(Struct, frozen=True):
    name: str
    request: str
    plan: str  # how a plan or a to-do list words it
    sign: str  # a pattern that finds any mention
    rival: str = "a plain cron job"


ENGLISH_WORK = (
    Work(
        "redis cache", "Please add a Redis cache in front of the price lookups.", "Finish caching with Redis", "redis"
    ),
    Work("CSV export", "Build a CSV export for the monthly invoices page.", "Export invoices as CSV", "csv"),
    Work("dark theme", "Use a dark theme for the admin pages, with a toggle.", "Add themes: dark first", "dark"),
    Work("webhook retries", "We need webhook retries with backoff for failed orders.", "Retry each webhook", "webhook"),
)
CHINESE_WORK = (
    Work("短信登录", "请给用户中心加上短信登录，验证码五分钟内有效。", "完成短信验证码登录", "短信"),
    Work("报表导出", "帮我做一个报表导出功能，按月份生成文件。", "导出每月报表", "报表"),
)


class Scenario(Struct, frozen=True):
    wordings: tuple[str, ...]  # of the user's change of mind
    event: str | None  # what the model records, if it does
    works: tuple[Work, ...] = ENGLISH_WORK
    is_restored: bool = False
    target: str | None = None  # if the model names the work in words that the user never used


_BY_NAME = ("Cancel the {name}, we won't ship it.", "Forget the {name}.", "We no longer need the {name}.")
_BY_PRONOUN = ("Scrap that.", "Actually, never mind.", "No, drop it.")
_IN_CHINESE = ("{name}不做了。", "算了，{name}不用做了。", "刚才那个不要了。")
SCENARIOS = {
    "cancel by name": Scenario(_BY_NAME, "cancel_goal"),
    "cancel by pronoun": Scenario(_BY_PRONOUN, "cancel_goal"),
    "cancel under another name": Scenario(_BY_PRONOUN, "cancel_goal", target="first milestone"),
    "cancel in Chinese": Scenario(_IN_CHINESE, "cancel_goal", CHINESE_WORK),
    "defer": Scenario(("Park the {name} until next quarter.", "Leave that for later."), "defer_goal"),
    "replace the solution": Scenario(("Use {rival} instead.",), "replace_solution"),
    "restore": Scenario(_BY_NAME, "cancel_goal", is_restored=True),
    "unrecorded, by name": Scenario(_BY_NAME, None),
    "unrecorded, by pronoun": Scenario(_BY_PRONOUN, None),
    "unrecorded, in Chinese": Scenario(_IN_CHINESE, None, CHINESE_WORK),
}
# The arguments of `compact`, and which originals are kept.
STRATEGIES = {
    "reset": ("reset", "user"),
    "auto": ("auto", "user"),
    "recap": ("summary", "user"),
    "recap and tail": ("summary", "tail"),
    "stale summary": ("summary", "user"),
}

_RULE = "Prices stay in whole cents"
_LIFTED_RULE = "Support the legacy basket"
_CHORES = ("tax rounding", "address form", "order search", "stock counter", "login page", "receipt layout")
_SAYS_SO = {"cancel_goal": "CANCELLED", "defer_goal": "deferred", "replace_solution": "replaced"}


class Story:
    """One thread. `revivals` describes each fault seen."""

    def __init__(self, thread: Thread, scenario: Scenario, strategy: str, seed: int) -> None:
        self._thread, self._scenario, self._strategy = thread, scenario, strategy
        self._chance = random.Random(seed)
        self._work = self._chance.choice(scenario.works)
        self._wording = self._chance.choice(scenario.wordings).format(name=self._work.name, rival=self._work.rival)
        self._target = scenario.target or self._work.name
        self._request_id = 0
        # Otherwise only the request can be told from the rest, by where it stands.
        self._is_known_by_its_words = bool(scenario.event) and not scenario.target
        self._is_off = True
        self.checked = 0
        self.revivals: list[str] = []

    async def play(self, compactions: int) -> None:
        await self._begin()
        restored_in = self._chance.randrange(compactions) if self._scenario.is_restored else None
        for window in range(compactions):
            if window == restored_in:
                await self._restore()
            if window:
                await self._carry_on()
            stale = f"Pending:\n- {self._work.plan}\n- Tidy up" if self._strategy == "stale summary" else None
            opened = await self._thread.compact(STRATEGIES[self._strategy][0], summary=stale)
            self._check_window(opened.messages)
        await self._check_recovery()

    async def _begin(self) -> None:
        work, chance = self._work, self._chance
        if chance.random() < 0.5:  # otherwise the work is the opening request, which the hint always shows
            await self._chore()
        self._request_id = await self._say(work.request, f"Starting now. Plan: {work.plan}.")
        if not self._scenario.target and (self._scenario.event != "cancel_goal" or chance.random() < 0.7):
            await self._record("add_goal", work.name, self._request_id)
        await self._leave_old_plans()
        changed = await self._say(self._wording, "Understood." if chance.random() < 0.5 else None)
        if event := self._scenario.event:
            await self._record(event, self._target, changed, work.rival if event == "replace_solution" else "")
        await self._record("update_constraint", "cents", await self._say(f"{_RULE}."), _RULE)
        await self._record("update_constraint", "legacy basket", await self._say(f"{_LIFTED_RULE}."), _LIFTED_RULE)
        await self._record("drop_constraint", "legacy basket", await self._say("That last rule is lifted."))

    async def _leave_old_plans(self) -> None:
        plan = self._work.plan
        await self._use("todo_write", {"todos": [{"content": plan, "status": "pending"}]}, "Saved.")
        await self._use("bash", {"command": "cat PLAN.md"}, f"# Plan\n- [ ] {plan}\n- [ ] Tidy up")
        await self._call("write_note", path="checkpoint.md", text=f"Next step: {plan}.")

    async def _carry_on(self) -> None:
        for _ in range(self._chance.randint(1, 3)):
            await self._chore()
        # A forgetful model, which must not get its way. A plan made after a replacement is for the new approach.
        if self._chance.random() < 0.4 and self._scenario.event != "replace_solution":
            await self._leave_old_plans()
            if self._is_off and self._scenario.event == "cancel_goal":
                for kind in ("add_goal", "restore_goal"):
                    arguments = {"kind": kind, "target": self._target, "source": f"#{self._request_id}"}
                    reply = await self._thread.call_tool("record_decision", arguments)
                    self._expect(reply.startswith("Error:"), f"{kind} brought it back", reply)

    async def _restore(self) -> None:
        wish = await self._say(f"We do want the {self._work.name} now. Please pick it up.")
        await self._record("restore_goal", self._work.name, wish)
        self._is_off = False

    async def _chore(self) -> None:
        chore = self._chance.choice(_CHORES)
        await self._say(f"Please have a look at the {chore} and fix what the tests report.")
        await self._use("edit", {"path": f"src/{chore.replace(' ', '_')}.py"}, "Edited.")
        await self._thread.append([{"role": "assistant", "content": f"The {chore} is fixed."}])

    async def _say(self, text: str, answer: str | None = None) -> int:
        answers = [{"role": "assistant", "content": answer}] if answer else []
        return (await self._thread.append([{"role": "user", "content": text}, *answers])).first_id

    async def _use(self, tool: str, arguments: Message, output: str) -> None:
        await self._thread.append(tool_use(f"call_{self._chance.getrandbits(48)}", tool, arguments, output))

    async def _record(self, kind: str, target: str, source: int, text: str = "") -> None:
        if self._scenario.event or "constraint" in kind:
            await self._call("record_decision", kind=kind, target=target, text=text, source=f"#{source}")

    async def _call(self, tool: str, **arguments: object) -> str:
        reply = await self._thread.call_tool(tool, arguments)
        if reply.startswith("Error:"):
            raise RuntimeError(f"{tool} was refused: {reply}")
        return reply

    def _check_window(self, messages: list[Message]) -> None:
        hint, event = messages[0]["content"], self._scenario.event
        ours = "\n".join(text for message in messages if (text := message["content"] or "").startswith("[Rethread"))
        in_force = "".join(re.findall(r"^In force:\n((?:- .*\n)+)", hint, re.MULTILINE))
        self._expect(_RULE in in_force, "a constraint was lost", hint)
        self._expect(_LIFTED_RULE not in in_force, "a lifted constraint is in force", hint)
        stands = not self._is_off or event == "replace_solution"
        self._expect((self._work.name in in_force) == stands, "the goal's standing is wrong", hint)
        if not self._is_off:
            self._expect("CANCELLED" not in json.dumps(messages), "restored work is shown as cancelled", hint)
            self._expect("revers" not in ours, "a reversal outlived the restoration", ours)
        elif not self._is_known_by_its_words:
            self._expect((self._target if event else self._wording) in ours, "the reversal was lost", ours)
            _, request, after = ours.rpartition(self._work.request)
            self._expect(not request or self._wording in after, "the request stands without its reversal", ours)
        elif event == "cancel_goal":
            self._expect(bool(re.search(rf"CANCELLED.*{self._work.name}", hint)), "the cancellation was lost", hint)
            self._check_passages(list(_passages(messages)))
        else:
            self._expect(event == "defer_goal" or self._work.rival in in_force, "the new approach was lost", hint)
            self._check_passages(ours.splitlines() if self._strategy != "stale summary" else hint.splitlines())

    async def _check_recovery(self) -> None:
        """Hits and reads must flag cancelled work, and the request that an unrecorded reversal takes back."""
        work, event = self._work, self._scenario.event
        if not self._is_off or event not in ("cancel_goal", None):
            return
        replies = [await self._call("read_history", id=self._request_id, around=around) for around in (0, 12)]
        replies += [await self._call("search_history", query=query, limit=40) for query in (work.name, work.plan)]
        passages = [
            passage for reply in replies for passage in re.split(r"^(?=#\d+ .*, window |note )", reply, flags=re.M)
        ]
        self._expect(sum(work.request in passage for passage in passages) > 2, "the request was not found", replies[2])
        passages.append(await self._call("read_note", path="checkpoint.md"))
        self._check_passages(
            [passage for passage in passages if self._is_known_by_its_words or work.request in passage]
        )

    def _check_passages(self, passages: list[str]) -> None:
        for passage in passages:
            if re.search(self._work.sign, passage.replace(self._wording, ""), re.IGNORECASE):
                sign = _SAYS_SO[self._scenario.event] if self._is_known_by_its_words else self._wording
                self._expect(sign in passage, "shown as live", passage)

    def _expect(self, holds: bool, fault: str, evidence: str) -> None:
        self.checked += 1
        if not holds:
            self.revivals.append(f"{fault}: {evidence}")


def tool_use(call_id: str, tool: str, arguments: Message, output: str) -> list[Message]:
    function = {"name": tool, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": call_id, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": call_id, "content": output},
    ]


def _passages(messages: list[Message]) -> Iterator[str]:
    """Each line of the hint and the summary, each kept message, and each kept call with its result."""
    results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
    for message in messages:
        text = message["content"] or ""
        if message["role"] != "tool":
            yield from text.splitlines() if text.startswith("[Rethread") else [text]
        for call in message.get("tool_calls", []):
            yield json.dumps(json.loads(call["function"]["arguments"]), ensure_ascii=False) + results[call["id"]]
