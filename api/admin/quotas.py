"""Showing and setting how much of the server each owner may use."""

from msgspec import Struct
from pydantic import ByteSize, TypeAdapter, ValidationError

from ...storage.errors import RethreadError
from ...storage.owners.quotas import EVERYONE
from ...storage.records import LOCAL_OWNER
from ..names import check_owner
from ..service import Service


class Use(Struct, frozen=True):
    owner: str
    used: int
    allowed: int


async def uses(service: Service) -> list[Use]:
    owners = [owner for owner in await service.store.quotas.owners() if owner != LOCAL_OWNER]
    return [Use(owner, *await service.store.of_owner(owner).quotas.use(owner)) for owner in owners]


async def set_quota(service: Service, owner: str | None, size: str) -> None:
    """With no owner, of all who have none of their own."""
    try:
        allowed = None if size == "default" else int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        allowed = -1
    if allowed is not None and not 0 <= allowed < 2**62:
        raise RethreadError(f'{size[:40]!r} is no size. Give one such as 500MB or 20GB, or "default".')
    owner = EVERYONE if owner is None else check_owner(owner)
    await service.store.of_owner(owner).quotas.allow(owner, allowed)
