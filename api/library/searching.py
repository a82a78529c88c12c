"""A search with typed results, over one thread or all of an owner's."""

from typing import TypedDict

from ..calls.call import Call
from ..dates import parse_date
from ..history.search import SearchRole, SearchView, view_search
from ..tools.catalogue import TOOLS


class SearchOptions(TypedDict, total=False):
    """Each means what it does in the tool `search_history`."""

    exact: bool
    role: SearchRole
    tool: str
    failed: bool
    window: int
    since: str
    until: str
    recent_first: bool
    limit: int
    cursor: str | None


async def search(call: Call, query: str, options: SearchOptions) -> SearchView:
    checked = TOOLS["search_history"].check({**options, "query": query})
    filters = {name: checked[name] for name in SearchOptions.__annotations__ if checked[name] is not None}
    filters |= {name: parse_date(name, checked[name]) for name in ("since", "until")}
    return await view_search(call, checked["query"], None, None, **filters)
