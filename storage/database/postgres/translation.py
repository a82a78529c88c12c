"""SQLite's SQL as PostgreSQL takes it. sqlglot does most of that, and what it leaves is here."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import sqlglot
from msgspec import Struct
from sqlglot import exp

from .. import NUL_IN_LITERAL
from .values import BODY, escaped

_LITERAL = re.compile(rf"\('((?:''|{re.escape(NUL_IN_LITERAL)}|[^'])*+)'\)|'(?:''|[^'])*+'")
_ESCAPE_IN_LITERAL = re.compile(f"''|{re.escape(NUL_IN_LITERAL)}")
_PARAMETER = re.compile(r"'[^']*'|\?(\d*|literal)(?!\w)")
_STATEMENTS_KEPT = 2_000
# What PostgreSQL's reusable plan assumes of a list. For a shorter one it would make a new plan each time.
_ASSUMED_LENGTH = 10
_DIVIDED_BY = {"changes": ("owner", "TEXT"), "items": ("thread_id", "BIGINT")}  # the two large tables


class Statement(Struct, frozen=True):
    sql: str
    sources: list[int]  # of each `$n`: its place among the parameters, or if negative among the literals
    lists: set[int]  # the places in `sources` of those that are lists
    sets: set[int]  # the lists in which a repeat changes nothing
    bodies: set[int]

    def bind(self, parameters: Sequence[object], literals: Sequence[str]) -> list[Any]:
        values: list[Any] = [parameters[source] if source >= 0 else literals[~source] for source in self.sources]
        for place, value in enumerate(values):
            if not isinstance(value, str):
                continue
            if place in self.lists:
                listed = [escaped(one) if isinstance(one, str) else one for one in msgspec.json.decode(value)]
                values[place] = listed + listed[:1] * (_ASSUMED_LENGTH - len(listed)) * (place in self.sets)
            else:
                values[place] = value.encode() if place in self.bodies else escaped(value)
        return values


def translate(sql: str) -> tuple[Statement, list[str]]:
    """And the texts that `literal` put in it. They become parameters, so that one translation serves every owner."""
    literals: list[str] = []

    def lift(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        literals.append(_ESCAPE_IN_LITERAL.sub(lambda escape: "'" if escape[0] == "''" else "\0", match[1]))
        return "(?literal)"

    return _statement(_LITERAL.sub(lift, sql) if "('" in sql else sql), literals


def parse(sql: str) -> exp.Expr:
    return sqlglot.parse_one(sql, read="sqlite")


def generate(tree: exp.Expr) -> str:
    _drop_hints(tree)
    _keep_to_own_rows(tree)
    _adapt_subqueries(tree)
    _adapt_lists(tree)
    _settle_types(tree)
    return tree.sql("postgres", identify=True, comments=False)


@lru_cache(maxsize=_STATEMENTS_KEPT)
def _statement(sql: str) -> Statement:
    sources: list[int] = []

    def number(match: re.Match[str]) -> str:
        """Each use of a parameter becomes one of its own, whose type PostgreSQL infers from that use alone."""
        if match[1] is None:
            return match[0]
        if match[1] == "literal":
            sources.append(min([0, *sources]) - 1)
        else:
            sources.append(int(match[1]) - 1 if match[1] else max([-1, *sources]) + 1)
        return f":p{len(sources)}"

    tree = parse(_PARAMETER.sub(number, sql))
    places = {int(one.name[1:]) - 1: one for one in tree.find_all(exp.Placeholder)}
    lists = {place for place, one in places.items() if _is_json_each(one.parent)}
    bodies = {place for place, one in places.items() if _column_set_by(one) == BODY}
    translated = re.sub(r"%\(p(\d+)\)s", r"$\1", generate(tree))
    sets = {place for place in lists if f"ANY(${place + 1})" in translated}
    return Statement(translated, sources, lists, sets, bodies)


def _is_json_each(node: object) -> bool:
    return isinstance(node, exp.Anonymous) and node.name == "json_each"


def _column_set_by(parameter: exp.Placeholder) -> str:
    parent, insert = parameter.parent, parameter.find_ancestor(exp.Insert)
    if isinstance(parent, exp.EQ):
        return parent.this.name
    if insert and insert.this.expressions and isinstance(parent, exp.Tuple):
        return insert.this.expressions[parameter.index].name
    return ""


def _drop_hints(tree: exp.Expr) -> None:
    """Those to SQLite's planner. Its order of NULLs goes too, since no index could serve a query that kept it."""
    for table in list(tree.find_all(exp.Table)):
        table.set("indexed", None)
    for join in tree.find_all(exp.Join):
        if join.args.get("on"):
            join.set("kind", None if join.kind == "CROSS" else join.kind)
    for plus in list(tree.find_all(exp.Pos)):
        plus.replace(plus.this)
    for ordered in tree.find_all(exp.Ordered):
        ordered.set("nulls_first", bool(ordered.args.get("desc")))


def _keep_to_own_rows(tree: exp.Expr) -> None:
    """For a large owner's rows in the order of their ids, PostgreSQL would go through everyone's, by the primary key.

    So they are ordered by their owner or thread first. It would drop that from the order if it saw a plain `=`.
    """
    for select in list(tree.find_all(exp.Select)):
        source, where = select.args.get("from_"), select.args.get("where")
        if not (source and source.name in _DIVIDED_BY and where):
            continue
        _order_for_first_or_last(select)
        if not (order := select.args.get("order")) or order.expressions[0].this.name != "id":
            continue
        column, kind = _DIVIDED_BY[source.name]
        for test in list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this]:
            if isinstance(test, exp.EQ) and test.this.name == column:
                first = order.expressions[0].copy()
                first.set("this", test.this.copy())
                order.set("expressions", [first, *order.expressions])
                _replace_with_any(test, exp.Array(expressions=[exp.cast(test.expression, kind)]))


def _order_for_first_or_last(select: exp.Select) -> None:
    """PostgreSQL would do this itself to `(SELECT max(id) …)`, and then take the primary key."""
    [wanted, *others], outer = select.expressions, select.parent
    is_one_value = isinstance(outer, exp.Subquery) and not isinstance(outer.parent, exp.From | exp.Join | exp.In)
    is_plain = is_one_value and not others and not select.args.get("group")
    if is_plain and isinstance(wanted, exp.Max | exp.Min) and wanted.this.name == "id" and not wanted.expressions:
        is_last = isinstance(wanted, exp.Max)
        select.order_by(exp.Ordered(this=wanted.this.copy(), desc=is_last, nulls_first=is_last), copy=False)
        select.limit(1, copy=False)
        wanted.replace(wanted.this)


def _adapt_subqueries(tree: exp.Expr) -> None:
    for number, subquery in enumerate(tree.find_all(exp.Subquery)):
        if isinstance(subquery.parent, exp.From | exp.Join) and subquery.arg_key == "this" and not subquery.alias:
            subquery.set("alias", exp.TableAlias(this=exp.to_identifier(f"rows_{number}")))
    for test in list(tree.find_all(exp.In)):
        # In a join, only an array lets an index find the few rows that the subquery names.
        if isinstance(test.parent, exp.Join) and (query := test.args.get("query")):
            _replace_with_any(test, exp.Anonymous(this="ARRAY", expressions=[query.this]))


def _adapt_lists(tree: exp.Expr) -> None:
    for table in [table for table in tree.find_all(exp.Table) if _is_json_each(table.this)]:
        [values], select = table.this.expressions, table.parent_select
        test = select and select.parent and select.parent.parent
        if select and isinstance(test, exp.In) and sum(map(bool, select.args.values())) == 2:  # as in `IN_LIST`
            _replace_with_any(test, values)
        else:
            alias = exp.TableAlias(this=exp.to_identifier(table.alias or "list"), columns=[exp.to_identifier("value")])
            table.replace(exp.Unnest(expressions=[exp.cast(values, "BIGINT[]", dialect="postgres")], alias=alias))


def _replace_with_any(test: exp.In | exp.EQ, array: exp.Expr) -> None:
    test.replace(exp.paren(exp.EQ(this=test.this, expression=exp.Any(this=exp.paren(array)))))


def _settle_types(tree: exp.Expr) -> None:
    for test in tree.find_all(exp.Is):
        if isinstance(test.this, exp.Placeholder):
            test.set("this", exp.cast(test.this, "TEXT"))
    for length in list(tree.find_all(exp.Length)):
        if isinstance(length.this, exp.Cast):  # to a BLOB, so as to count bytes
            length.replace(exp.Anonymous(this="OCTET_LENGTH", expressions=[length.this.this]))
    for part in tree.find_all(exp.Substring):
        for name in ("start", "length"):
            if bound := part.args.get(name):
                part.set(name, exp.cast(bound, "INT"))
    for union in tree.find_all(exp.Union):  # a recursive query's columns have the types of its first row
        for first in union.this.expressions:
            if isinstance(first, exp.Literal) and first.is_int:
                first.replace(exp.cast(first, "BIGINT"))
