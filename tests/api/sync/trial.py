"""Three machines at work, while syncs are killed, connections cut, requests repeated late and clocks wrong."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial, partialmethod
from unittest.mock import patch

from rethread.api import RethreadError
from rethread.api.projects.notes import delete_project_note, rename_project_note, write_project_note
from rethread.api.projects.rules import add_rule, lift_rule, reword_rule, rules_of
from rethread.api.sync.attempts import OfflineError
from rethread.api.sync.machine import sync_once
from rethread.api.sync.messages import encode
from rethread.storage.archive.lines import CITING_KINDS

from .machines import joined_machines, sync_all

THREADS = ("shop", "blog", "api")
_MOST_THREADS = 6
_PROJECT_NOTES = ("setup.md", "ports.md")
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
        self.threads = list(THREADS)  # and then their forks and continuations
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

    async def run_in_spells(self, root, count):
        """All work on one thread while apart. It is checked after each spell, since later events hide a difference."""
        async with joined_machines(root, 3) as (server, *machines):
            await machines[0].say("Hello")
            await sync_all(*machines)
            for _ in range(count):
                for _ in range(8):
                    self.machine = self.random.choice(machines)
                    with suppress(RethreadError):
                        await self.random.choice([self.decide_on_goal] * 3 + [self.reshape])(THREADS[0])
                    await self.machine.in_force()
                rewound = {key for machine in machines for key in await _rewound(machine)}
                await sync_all(*self.random.sample(machines, 3))
                if rewound != await _rewound(server):
                    return {"rewound": rewound ^ await _rewound(server)}
                if problems := await self.check(server, machines):
                    return problems
        return {}

    async def check(self, server, machines):
        stores = [(server, "ada"), *((machine, "local") for machine in machines)]
        problems = self.problems([await one.contents(owner) for one, owner in stores])
        first, *others = [await one.in_force(owner) for one, owner in stores]
        return problems | ({"in force": [first, *others]} if any(one != first for one in others) else {})

    async def step(self, machines):
        machine, chance, thread = self.machine, self.random.random(), self.random.choice(self.threads)
        word = f"word{len(self.words)}x"
        if thread not in THREADS and not await machine.store.threads.named("local", thread):
            thread = THREADS[0]
        if self.random.random() < 0.5:
            with suppress(RethreadError):  # it does not apply to what is in force here
                await self.random.choice([self.decide, self.reshape])(thread)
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
            path = self.path_in(thread)
            await machine.call("write_note", thread, path=path, text=f"{word}\n", append=self.random.random() < 0.6)
        else:
            await machine.call("record_decision", thread, kind="cancel_goal", target=word)
        self.words[word] = key = (await machine.store.threads.named("local", thread)).key
        for request, thread_key in self.forgetting.items():
            if thread_key == key and request not in await machine.store.links.forget_keys("local"):
                self.at_risk.add(word)

    def path_in(self, thread):
        """Its own, since appending to an inherited note copies its words."""
        return f"{thread}/{self.random.choice(['plan.md', 'log.md'])}"

    async def reshape(self, name):
        machine, new_name = self.machine, f"thread{len(self.threads)}"
        if not await machine.store.threads.named("local", name):
            return
        match self.random.choice(["rewind"] * 4 + ["compact", "clear", "fork", "continue", "rename", "delete"]):
            case "rewind":
                await machine.thread(name).rewind(self.random.randint(1, 2))
            case "compact":
                await machine.thread(name).compact(summary="So far, so good.")
            case "clear":
                await machine.thread(name).clear()
            case "rename":
                await machine.call("write_note", name, path=self.path_in(name), rename_to=self.path_in(name))
            case "delete":
                await machine.call("write_note", name, path=self.path_in(name), delete=True)
            case "fork" if len(self.threads) < _MOST_THREADS:
                await machine.fork(name, new_name, self.random.randrange(3))
                self.threads.append(new_name)
            case "continue" if len(self.threads) < _MOST_THREADS:
                await machine.call("thread_hint", new_name, continue_from=name)
                self.threads.append(new_name)

    async def decide_on_goal(self, thread):
        machine, choice = self.machine, self.random.choice
        kind = choice(["add_goal", "defer_goal", "complete_goal", *["cancel_goal", "restore_goal"] * 2])
        words = f"{'Bring back' if kind == 'restore_goal' else 'About'} the cache, {self.random.randrange(1000)}"
        turn = await machine.say(words, thread=thread)
        cited = choice([{}, {"source": words}, {"source": turn}])
        await machine.call("record_decision", thread, kind=kind, target="cache", **cited)

    async def decide(self, thread):
        """On few names, so that the machines contradict each other."""
        machine, choice, number = self.machine, self.random.choice, self.random.randrange(1000)
        rules = await rules_of(project := machine.project, "binding")
        match choice(["goal", "goal", "goal", "rule", "note"]):
            case "goal":
                await self.decide_on_goal(thread)
            case "note" if number % 4 == 0:
                await delete_project_note(project, choice(_PROJECT_NOTES))
            case "note" if number % 4 == 1:
                await rename_project_note(project, *self.random.sample(_PROJECT_NOTES, 2))
            case "note":
                await write_project_note(
                    project, choice(_PROJECT_NOTES), f"Step {number}", append=choice([True, False])
                )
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
        elif (item := await machine.store.items.get(thread.last_item)) and item.role == "user":
            await machine.forget(items=(item.id,))
            self.forgotten |= {item.text} & self.words.keys()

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
        found, anywhere = Counter(), set(_WORD.findall(str(stores)))
        # A forgetting takes the hints and summaries that follow the item, and each store has its own order.
        for thread in (thread for store in stores for thread in store.values()):
            thread["items"] = [item for item in thread["items"] if item[-1] not in CITING_KINDS]
        for thread in stores[0].values():
            once = {word for _, _, text in thread["notes"] for word in _WORD.findall(text)}
            found.update([*once, *_WORD.findall(str([thread["items"], thread["decisions"]]))])
            found.update(word for _, _, text in thread["notes"] for word in _repeated(text))
        problems = {
            "diverged": [place for place, store in enumerate(stores) if store != stores[0]],
            "lost": sorted(self.words.keys() - self.forgotten - self.at_risk - found.keys()),
            "doubled": sorted(word for word, count in found.items() if count > 1),
            "revived": sorted(anywhere & (self.forgotten | self.at_risk)),
        }
        return {name: which for name, which in problems.items() if which}


async def _rewound(machine):
    return {key for (key,) in await machine.store.database.rows("SELECT key FROM items WHERE rewound")}


def _repeated(text):
    return [word for word, count in Counter(_WORD.findall(text)).items() if count > 1]
