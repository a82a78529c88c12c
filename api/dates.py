"""Dates as people and models write them, in local time unless they name a zone."""

import re
import time
from datetime import date, datetime, timedelta

from ..clients.jsonl import seconds
from ..storage.errors import RethreadError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "mo": 30 * 86400, "y": 365 * 86400}
_AGO = re.compile(
    r"(?:last |past |-)?(\d{1,6}(?:\.\d+)?|an?|) ?"
    r"(mo(?=nth|\b)|[smhdwy])(?:ec|econd|in|inute|r|our|ay|k|eek|nth|ear)?s?(?: ago)?"
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d{2,4}\b")
_DAYS_BACK = {"today": 0, "yesterday": 1}


def parse_date(name: str, given: str | float | None) -> float | None:
    """Seconds since the epoch. A parameter named until takes in the whole of the day, month or minute given."""
    text = " ".join(str("" if given is None else given).lower().split())
    if not text:
        return None
    if re.fullmatch(r"\d{9,}(\.\d+)?", text) and (at := seconds(float(text))):
        return at
    if text == "now":
        return time.time()
    if ago := _AGO.fullmatch(text):
        return time.time() - (float(ago[1]) if ago[1][:1].isdigit() else 1) * _UNITS[ago[2]]
    if re.fullmatch(r"\d{1,3}", text):  # dateutil would make 60 the year 2060
        raise RethreadError(f"`{name}` is {text!r}, which is not a date. For so many days, write {text}d.")
    if text in _DAYS_BACK:
        text = (date.today() - timedelta(days=_DAYS_BACK[text])).isoformat()
    if (parts := _DAY_AND_MONTH.match(text)) and int(parts[1]) != int(parts[2]) and max(map(int, parts.groups())) <= 12:
        raise RethreadError(
            f"`{name}` is {text[:40]!r}, which could be day first or month first. Write it as YYYY-MM-DD."
        )
    try:
        return _calendar_date(re.sub(r"[年月]", "-", text[:100]).replace("日", " ").upper(), name.endswith("until"))
    except (ValueError, OverflowError, OSError, Warning):
        raise RethreadError(
            f'`{name}` is {text[:40]!r}, which is not a date. Use one like "2027-01-31", "2027-01-31 14:00", '
            '"yesterday" or "2h".'
        ) from None


def _calendar_date(text: str, to_end: bool) -> float:
    from dateutil import parser

    start = parser.parse(text, default=datetime(date.today().year, 1, 1), tzinfos=_known_zone)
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
