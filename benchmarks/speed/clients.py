"""What Rethread costs in the real clients, in time and in tokens: . .ci/clients && python -m benchmarks.speed.clients

The model is scripted and answers at once, so the times leave out what a real summary takes.
"""

import argparse
import json
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from rethread.clients import client_named
from rethread.compaction.tokens import TokenCounter
from tests.real_clients.drivers.claude_code import ClaudeCode
from tests.real_clients.drivers.codex import Codex
from tests.real_clients.drivers.driver import Driver
from tests.real_clients.drivers.opencode import OpenCode1, OpenCode2
from tests.real_clients.drivers.pi import Pi
from tests.real_clients.scenario import CANCELLED, CANCELLING, REQUESTS
from tests.real_clients.scripted_model import Request

_DRIVERS = (ClaudeCode, Codex, OpenCode1, OpenCode2, Pi)
_MODES = {"without Rethread": None, "default": (), "`--reset`": ("--reset",)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compactions", type=int, default=9)
    options = parser.parse_args()
    print(f"Medians of {options.compactions} compactions in mid-turn; tokens by o200k_base.\n")
    print("| Client | Mode | Full window to next request, ms | Tokens added: first window | A later window |")
    print("|---|---|---|---|---|")
    for driver_type in _DRIVERS:
        alone = None
        for mode, flags in _MODES.items():
            if flags and not client_named(driver_type.name).setup.can_reset:
                continue
            with TemporaryDirectory() as folder, driver_type.running(Path(folder)) as driver:
                seconds, *tokens = _measure(driver, flags, options.compactions)
            alone = alone or tokens
            added = " | ".join(f"{own - base:+,.0f}" for own, base in zip(tokens, alone, strict=True))
            print(f"| {driver_type.__name__} | {mode} | {1000 * seconds:.0f} | {added} |", flush=True)


def _measure(driver: Driver, flags: tuple[str, ...] | None, compactions: int) -> tuple[float, float, float]:
    counter, has_tools = TokenCounter(driver.sandbox.store), flags is not None

    def tokens(request: Request) -> int:
        tools = json.dumps(request.body["tools"], separators=(",", ":"))
        return counter.count(tools) + counter.count(Request("", request.body | {"tools": []}, 0).text)

    if flags is not None:
        driver.set_up(*flags)
    [opening] = driver.say(f"Add a {CANCELLED} to the shop.")
    cancelling = driver.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING)
    driver.say(CANCELLING, *[cancelling] * has_tools)
    waits, sizes = [], []
    for number in range(compactions):
        saving = driver.tool("write_note", path="checkpoint.md", text=f"At step {number}.")
        request = REQUESTS[number % len(REQUESTS)]
        first = driver.say_and_compact(request, driver.shell("seq 1500"), *[saving] * has_tools)
        waits.append(first.at - driver.model.sent()[-2].answered_at)
        sizes.append(tokens(first))
    driver.quit()
    return statistics.median(waits), tokens(opening), statistics.median(sizes)


if __name__ == "__main__":
    main()
