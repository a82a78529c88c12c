"""An agent of Anthropic's SDK that outlives its context window, and its process. Three lines are marked.

    python examples/anthropic_sdk.py MODEL "Remember that I write my dates day first."

Run it again, and it goes on where it stopped. Set ANTHROPIC_API_KEY first.
"""

import sys
from datetime import datetime

from anthropic import Anthropic, beta_tool

from rethread.adapters.anthropic import RethreadSession  # 1


@beta_tool
def now() -> str:
    """Tell the date and the time."""
    return datetime.now().astimezone().isoformat()


def main(model: str, task: str) -> None:
    session = RethreadSession("example-assistant", context_window=200_000)  # 2
    runner = session.tool_runner(  # 3
        Anthropic(),
        model=model,
        max_tokens=4000,
        tools=[now, session.memory_tool()],
        messages=[{"role": "user", "content": task}],
    )
    print("".join(block.text for block in runner.until_done().content if block.type == "text"))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
