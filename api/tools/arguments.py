"""Argument types that several tools share. The tools' schemas are made from the operations' signatures."""

from typing import Annotated

from annotated_types import Ge, Interval

from ...storage.records import LARGEST_ID

ItemId = Annotated[int, Interval(ge=1, le=LARGEST_ID - 1)]
Positive = Annotated[int, Interval(ge=1, le=2**40)]
Offset = Annotated[int, Ge(0)]
