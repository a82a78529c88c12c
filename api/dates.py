"""Dates as people and models write them, in local time unless they name a zone."""

import re
import time
from datetime import date, datetime, timedelta

from ..clients.reading.jsonl import seconds
from ..storage.errors import RethreadError

_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    7 * 86400: "w wk wks week weeks",
    30 * 86400: "mo mos month months",
    365 * 86400: "y yr yrs year years",
}
_UNITS = {unit: length for length, units in _SPELLINGS.items() for unit in units.split()}
_AGO = re.compile(rf"(?:last |past |-)?(?P<count>\d{{1,6}}(?:\.\d+)?|an?|) ?(?P<unit>{'|'.join(_UNITS)})(?: ago)?")
_TIMESTAMP = re.compile(r"\d{9,}(\.\d+)?")
_YEAR_FIRST = re.compile(r"(?:\D|\d\d?:[\d:]+)*+\d{4}")  # and then the month always comes next
_DAYS_BACK = {"today": 0, "yesterday": 1}


def parse_date(name: str, given: str | float | None) -> float | None:
    """Seconds since the epoch. A parameter named until takes in the whole of the day, month or minute given."""
    if not (text := _tidied(given)):
        return None
    if _TIMESTAMP.fullmatch(text) and (at := seconds(float(text))):
        return at
    if text == "now":
        return time.time()
    if ago := _AGO.fullmatch(text):
        return time.time() - (float(ago["count"]) if ago["count"][:1].isdigit() else 1) * _UNITS[ago["unit"]]
    if re.fullmatch(r"\d{1,5}", text) and not 1970 <= int(text) <= date.today().year + 1:  # dateutil would see a year
        raise RethreadError(f"`{name}` is {text!r}, which is not a date. For so many days, write {text}d.")
    if text in _DAYS_BACK:
        text = (date.today() - timedelta(days=_DAYS_BACK[text])).isoformat()
    try:
        return _calendar_date(re.sub(r"[年月]", "-", text[:100]).replace("日", " ").upper(), name.endswith("until"))
    except (ValueError, OverflowError, OSError, Warning):
        raise RethreadError(
            f'`{name}` is {text[:40]!r}, which is not a date. Use one like "2027-01-31", "2027-01-31 14:00", '
            '"yesterday" or "2h".'
        ) from None


def check_period(since: float | None, until: float | None) -> None:
    if since is not None and until is not None and since > until:
        raise RethreadError("`since` is later than `until`. Swap them.")


def parse_cutoff(name: str, given: str) -> float:
    """For a command that destroys: only a moment that is past, and that can be read in one way alone."""
    text = _tidied(given)
    advice = 'Give a date such as "2026-01-31", or an age such as "90d".'
    if (at := parse_date(name, text)) is None:
        raise RethreadError(f"{name} is empty. {advice}")
    if ago := _AGO.fullmatch(text):
        if not ago["count"]:
            raise RethreadError(f"{name} {text} could be an age or a period of the calendar. {advice}")
        if ago["unit"] == "m":
            count = ago["count"]
            raise RethreadError(f"{name} {text} could be minutes or months. Write {count}min or {count}mo.")
    elif text not in ("now", *_DAYS_BACK) and not _TIMESTAMP.fullmatch(text):
        without_time = re.sub(r"\d:\d\d\S*", "", text)
        names_month = (parse_date("until", text) or at) - at < 32 * _UNITS["day"]
        if not names_month or not re.search(r"(?<!\d)(?:19|20)\d\d", without_time):
            raise RethreadError(f"{name} {text[:40]} needs a month, and a year in four digits. {advice}")
    if at > time.time():
        raise RethreadError(f"{name} {text[:40]} is in the future, so it would take everything. {advice}")
    return at


def _tidied(given: str | float | None) -> str:
    return " ".join(str("" if given is None else given).lower().split())


def _calendar_date(text: str, to_end: bool) -> float:
    from dateutil import parser

    new_year = datetime(date.today().year, 1, 1)
    start = parser.parse(text, default=new_year, tzinfos=_known_zone)
    if start != parser.parse(text, default=new_year, tzinfos=_known_zone, dayfirst=not _YEAR_FIRST.match(text)):
        raise RethreadError(f"{text[:40]!r} could be day first or month first. Write it as YYYY-MM-DD.")
    if start != parser.parse(text, default=new_year, tzinfos=_known_zone, yearfirst=True):
        raise RethreadError(f"{text[:40]!r} could be year first or year last. Write it as YYYY-MM-DD.")
    end = parser.parse(text, default=datetime(date.today().year, 12, 31, 23, 59, 59, 999999), tzinfos=_known_zone)
    names_year = start.year == parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_known_zone).year
    if not names_year and not re.search(r"JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC", text):
        if ":" not in text and not re.search(r"\d ?[AP]M", text):
            raise ValueError("a weekday or a bare number")
        today = date.today()
        start, end = (datetime.combine(today, moment.timetz()) for moment in (start, end))
    elif not names_year and start.timestamp() > time.time():  # history lies in the past
        start, end = (moment.replace(year=moment.year - 1) for moment in (start, end))
    return (end if to_end else start).timestamp()


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("zone names such as CST are ambiguous")
    return offset
