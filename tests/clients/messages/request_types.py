"""Samples of every type in an SDK's requests, and a check against those types. Both walk the annotations."""

import types
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

OPAQUE = "0paque"  # the value of every signature and encrypted field
_OPAQUE_FIELDS = ("signature", "encrypted", "fingerprint")
_PLAIN = {bool: False, int: 1, float: 1.5, bytes: OPAQUE.encode()}


@cache
def choices(annotation):
    """The members of a union, or the one type."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Required, NotRequired, Annotated):
        return choices(members[0])
    if origin in (Union, types.UnionType):
        return [choice for member in members for choice in choices(member)]
    return [annotation]


@cache
def fields_of(record):
    return get_type_hints(record, include_extras=True)


@cache
def _is(annotation, base):
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, base)


@cache
def _is_required(annotation):
    return get_origin(annotation) is Required or (
        get_origin(annotation) is Annotated and _is_required(get_args(annotation)[0])
    )


def samples(annotation, text, name="", seen=None):
    """Values in which each record type occurs with all its fields. `text(name)` fills a field of text."""
    seen = set() if seen is None else seen
    found = []
    for choice in choices(annotation):
        if is_typeddict(choice):
            found += _records(choice, text, seen)
        elif get_origin(choice) is Literal:
            found += get_args(choice) if name == "role" else get_args(choice)[:1]
        elif choice is str:
            found.append(OPAQUE if any(word in name for word in _OPAQUE_FIELDS) else text(name))
        elif choice in (object, Any):
            found.append({"text": text("text")})
        elif choice in _PLAIN:
            found.append(_PLAIN[choice])
        elif _is(choice, Enum):
            found.append(list(choice)[-1].value)
        elif _is(choice, Mapping):
            found += [{"key": value} for value in samples(get_args(choice)[1], text, name, seen)[:1]]
        elif _is(choice, Iterable) and not _is(choice, BaseModel) and get_args(choice)[:1] != (bytes,):
            found += [[value] for value in samples(get_args(choice)[0], text, name, seen)]
    return found


def _records(record, text, seen):
    """A type that was met before gets one sample of what it requires, which also ends recursion."""
    is_new = record not in seen
    seen.add(record)
    wanted = {name: field for name, field in fields_of(record).items() if is_new or _is_required(field)}
    values = {name: found for name, field in wanted.items() if (found := samples(field, text, name, seen))}
    first = {name: found[0] for name, found in values.items()}
    return [first, *({**first, name: value} for name, found in values.items() for value in found[1:] if is_new)]


def conforms(value, annotation):
    """Stricter than pydantic, which converts values, ignores unknown fields and puts off checking an `Iterable`."""
    return any(_conforms(value, choice) for choice in choices(annotation))


def _conforms(value, kind):
    if is_typeddict(kind):
        fields = fields_of(kind)
        return (
            isinstance(value, dict)
            and all(name in value for name, field in fields.items() if _is_required(field))
            and all(name in fields and conforms(member, fields[name]) for name, member in value.items())
        )
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if kind is Any or not get_args(kind):
        return kind is Any or isinstance(value, kind)
    if _is(kind, Mapping):
        return isinstance(value, dict) and all(conforms(member, get_args(kind)[1]) for member in value.values())
    return isinstance(value, list) and all(conforms(member, get_args(kind)[0]) for member in value)
