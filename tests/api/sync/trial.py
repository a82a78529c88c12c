"""Three machines at work, while syncs are killed, connections cut, requests repeated late and clocks wrong."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial, partialmethod
from unittest.mock import patch

from rethread.api import RethreadError
from rethread.api.projects.notes import write_project_note
from rethread.api.projects.rules import add_rule, lift_rule, reword_rule, rules_of
from rethread.api.sync.attempts import OfflineError
from rethread.api.sync.machine import sync_once
from rethread.api.sync.messages import encode

from .machines import joined_machines, sync_all

THREADS = ("shop", "blog", "api")
_WORD = re.compile(r"word\d+x")


class KilledError(BaseException):
    """No code catches it, so only what a transaction does by itself is undone."""


class Trial:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.faults = Counter()
        self.words = {}  # each word that was written, and its thread
        self.forgotten = set()
        self.at_risk = set()  # written to a thread that another machine was forgetting
        self.forgetting = {}  # for each forgotten thread, the machines that are yet to hear of it
        self.late = []
        self.machine = None

    async def run(self, root, *, steps=0, kills=0):
        """Until it has had so many steps and kills. Returns what is wrong at the end."""
        real_time = time.time
        async with joined_machines(root, 3) as (server, *machines):
            errors = dict(zip(machines, (0, -86_400, 3_600), strict=True))
            with patch("time.time", lambda: real_time() + errors.get(self.machine, 0)):
                for thread in THREADS:
                    await machines[0].say("Hello", thread=thread)
                await sync_all(*machines)
                while (steps := steps - 1) > 0 or self.faults["kills"] < kills:
                    self.machine = self.random.choice(machines)
                    if self.random.random() < 0.05:
                        errors[self.machine] = self.random.uniform(-1e6, 1e6)
                    await self.step(machines)
                for self.machine in machines * 2:
                    await self.machine.sync()
            for machine, body in self.late:
                await machine.deliver(body)
            await sync_all(*machines)
            return await self.check(server, machines)

    async def check(self, server, machines):
        stores = [(server, "ada"), *((machine, "local") for machine in machines)]
        problems = self.problems([await one.contents(owner) for one, owner in stores])
        first, *others = [await one.in_force(owner) for one, owner in stores]
        return problems | ({"in force": [first, *others]} if any(one != first for one in others) else {})

    async def step(self, machines):
        machine, chance, thread = self.machine, self.random.random(), self.random.choice(THREADS)
        word = f"word{len(self.words)}x"
        if self.random.random() < 0.3:
            with suppress(RethreadError):  # it does not apply to what is in force here
                await self.decide(thread)
            await machine.in_force()  # so that later events meet a ledger that is already replayed
            return
        if chance < 0.45:
            await self.sync_badly()
            return
        if chance < 0.5:
            await self.forget(machines, thread)
            return
        if chance < 0.7:
            await machine.say(word, thread=thread)
        elif chance < 0.93:
            path = self.random.choice(["plan.md", "log.md"])
            await machine.call("write_note", thread, path=path, text=f"{word}\n", append=self.random.random() < 0.6)
        else:
            await machine.call("record_decision", thread, kind="add_goal", target=word)
        self.words[word] = key = (await machine.store.threads.named("local", thread)).key
        for request, thread_key in self.forgetting.items():
            if thread_key == key and request not in await machine.store.links.forget_keys("local"):
                self.at_risk.add(word)

    async def decide(self, thread):
        """On few names, so that the machines contradict each other."""
        machine, choice, number = self.machine, self.random.choice, self.random.randrange(1000)
        rules = await rules_of(project := machine.project, "binding")
        match choice(["goal", "goal", "goal", "rule", "note"]):
            case "goal":
                kind = choice(["add_goal", "cancel_goal", "restore_goal", "defer_goal", "complete_goal"])
                await machine.call("record_decision", thread, kind=kind, target="cache", source=f"Cache {number}")
            case "note":
                await write_project_note(project, "setup.md", f"Step {number}", append=choice([True, False]))
            case _ if rules and number % 3 == 1:
                await lift_rule(project, rules[0].id)
            case _ if rules and number % 3 == 2:
                await reword_rule(project, rules[0].id, f"Keep branch {number}")
            case _:
                await add_rule(project, f"Keep branch {number}")

    async def forget(self, machines, name):
        machine = self.machine
        if not (thread := await machine.store.threads.named("local", name)):
            return
        if self.random.random() < 0.3:
            before = await machine.store.links.forget_keys("local")
            await machine.forget(thread=name)
            [request] = await machine.store.links.forget_keys("local") - before
            self.forgetting[request] = thread.key
            self.forgotten |= {word for word, key in self.words.items() if key == thread.key}
        elif (item := await machine.store.items.get(thread.last_item)) and item.text in self.words:
            await machine.forget(items=(item.id,))
            self.forgotten.add(item.text)

    async def sync_badly(self):
        machine = self.machine
        statements_left = self.random.randrange(40) if self.random.random() < 0.6 else -1

        async def rows(real_rows, database, *arguments):
            nonlocal statements_left
            if (statements_left := statements_left - 1) == -1:
                raise KilledError
            return await real_rows(database, *arguments)

        try:
            with ExitStack() as patches, suppress(OfflineError):
                for kind in {type(one.store.database) for one in (machine, machine.server)}:
                    patches.enter_context(patch.object(kind, "rows", partialmethod(partial(rows, kind.rows))))
                await sync_once(machine.service, self)
        except KilledError:
            self.faults["kills"] += 1
            for one in (machine, machine.server):
                await one.stop()
                await one.start()

    async def exchange(self, request):
        """The network."""
        machine, chance = self.machine, self.random.random()
        if self.late and self.random.random() < 0.3:
            self.faults["late or repeated requests"] += 1
            sender, body = self.late.pop(self.random.randrange(len(self.late)))
            await sender.deliver(body)
        if chance < 0.35:
            self.late.append((machine, encode(request)))
        reply = None if chance < 0.1 else await machine.exchange(request)
        if chance < 0.2:
            self.faults["cut connections"] += 1
            raise OfflineError("The connection was cut.")
        return reply

    def problems(self, stores):
        found = Counter()
        for thread in stores[0].values():
            once = {word for _, _, text in thread["notes"] for word in _WORD.findall(text)}
            found.update([*once, *_WORD.findall(str([thread["items"], thread["decisions"]]))])
            found.update(word for _, _, text in thread["notes"] for word in _repeated(text))
        anywhere = set(_WORD.findall(str(stores)))
        problems = {
            "diverged": [place for place, store in enumerate(stores) if store != stores[0]],
            "lost": sorted(self.words.keys() - self.forgotten - self.at_risk - found.keys()),
            "doubled": sorted(word for word, count in found.items() if count > 1),
            "revived": sorted(anywhere & (self.forgotten | self.at_risk)),
        }
        return {name: which for name, which in problems.items() if which}


def _repeated(text):
    return [word for word, count in Counter(_WORD.findall(text)).items() if count > 1]
