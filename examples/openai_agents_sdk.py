"""An agent of the OpenAI Agents SDK that outlives its context window, and its process. Three lines are marked.

    python examples/openai_agents_sdk.py http://localhost:11434/v1 MODEL "Which file here sets the port?"

Run it again, and it goes on where it stopped. Set OPENAI_API_KEY if the endpoint needs one.
"""

import os
import sys
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from rethread.adapters.openai_agents import RethreadSession, add_recovery_tools  # 1


@function_tool
def read_file(path: str) -> str:
    """Read a file under the current folder, or list a folder."""
    found = Path(path).resolve()
    if not found.is_relative_to(Path.cwd().resolve()):
        return "Error: that is outside this folder."
    if found.is_dir():
        return "\n".join(sorted(entry.name for entry in found.iterdir()))
    return found.read_text(encoding="utf-8", errors="replace")


def main(url: str, model_name: str, task: str) -> None:
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=url, api_key=os.environ.get("OPENAI_API_KEY", "none"))
    model = OpenAIChatCompletionsModel(model_name, client)
    agent = Agent("Reader", instructions="Answer from the files in this folder.", model=model, tools=[read_file])

    add_recovery_tools(agent)  # 2
    session = RethreadSession("example-reader", context_window=32_000)  # 3

    print(Runner.run_sync(agent, task, max_turns=200, session=session, run_config=session.run_config()).final_output)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
