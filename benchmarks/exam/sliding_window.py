"""Pydantic AI's own trimming, for `trimming.py`. It runs in an environment of its own, which has pydantic-ai-harness.

Each line of input is a history, or a number of its messages to keep. For a number, what is kept is printed.
"""

import asyncio
import sys

from pydantic_ai import ModelMessagesTypeAdapter
from pydantic_ai_harness.compaction import SlidingWindowCompaction, compact_now


async def main() -> None:
    history = []
    for line in sys.stdin.buffer:
        if line.startswith(b"["):
            history = ModelMessagesTypeAdapter.validate_json(line)
        else:
            kept = await compact_now(SlidingWindowCompaction(keep_messages=int(line)), history, model="test")
            sys.stdout.buffer.write(ModelMessagesTypeAdapter.dump_json(kept) + b"\n")
            sys.stdout.flush()


if __name__ == "__main__":
    asyncio.run(main())
