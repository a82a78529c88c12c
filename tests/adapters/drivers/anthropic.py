import asyncio

from anthropic import InternalServerError, beta_async_tool, beta_tool
from anthropic.types.beta import BetaMessageParam

from rethread.adapters.anthropic import RethreadSession
from tests.adapters.scenario import CONTEXT_WINDOW, THREAD, ModelDownError, read_log
from tests.providers import Claude, client_of, failure, text, tool_use

REQUEST_TYPE = BetaMessageParam
WAYS = ("plain", "sync", "streamed", "sync streamed", "unthreaded", "parallel", "retried", "failed")


def model_for(script):
    def respond(request):
        try:
            reply = script.answer(request["messages"], [tool["name"] for tool in request["tools"]])
        except ModelDownError:
            return failure(500)
        thought = {"signature": f"s{len(script.requests)}", "thinking": "Let me see.", "type": "thinking"}
        if isinstance(reply, str):
            return [thought, text(reply)]
        return [thought, *(tool_use(one.tool, one.arguments, one.id) for one in reply)]

    return Claude(respond)


@beta_async_tool(name="read_log")
async def async_read_log(number: int) -> str:
    """Read one of the logs."""
    return read_log(number)


def run(script, prompt, way, **options):
    is_async = "sync" not in way
    runner = RethreadSession(THREAD, context_window=CONTEXT_WINDOW, **options).tool_runner(
        client_of(model_for(script), is_async=is_async, max_retries=int(way == "retried")),
        model="claude",
        max_tokens=1000,
        tools=[async_read_log if is_async else beta_tool(read_log)],
        messages=[{"role": "user", "content": prompt}],
        stream="streamed" in way,
        **({"thread": False} if way == "unthreaded" else {}),
    )
    try:
        return (asyncio.run(runner.until_done()) if is_async else runner.until_done()).content[-1].text
    except InternalServerError as error:
        raise ModelDownError from error
