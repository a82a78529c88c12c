import calendar
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from rethread.api.dates import parse_cutoff, parse_date
from rethread.storage.errors import RethreadError


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-25",
        "2026/3/25",
        "25 March 2026",
        "mar 25, 2026",
        "25.03.2026",
        "3/25/2026",
        "20260325",
        "2026年3月25日",
    ],
)
def test_a_day_is_the_same_however_it_is_spelt_and_until_takes_in_all_of_it(text):
    assert parse_date("since", text) == datetime(2026, 3, 25).timestamp()
    assert parse_date("until", text) == pytest.approx(datetime(2026, 3, 26).timestamp(), abs=0.01)


@pytest.mark.parametrize("text", ["2026-03-25T10:00:00Z", "2026-03-25 12:00+02:00", "1774432800", "1774432800000"])
def test_a_moment_keeps_its_zone(text):
    assert parse_date("since", text) == datetime(2026, 3, 25, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2h", 7200), ("90 min", 5400), ("3 Days Ago", 259200), ("last week", 604800), ("an hour ago", 3600)],
)
def test_an_age_counts_back_from_now(text, seconds):
    assert parse_date("since", text) == pytest.approx(time.time() - seconds, abs=30)


def test_yesterday_and_a_month_are_whole_periods():
    yesterday = datetime.combine(date.today() - timedelta(days=1), datetime.min.time())
    assert parse_date("since", "Yesterday") == yesterday.timestamp()
    assert parse_date("until", "2026-02") == pytest.approx(datetime(2026, 3, 1).timestamp(), abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026", "day first or month first"),
        ("1 2 2026", "day first or month first"),
        ("Fri 10:30 05/06/2026", "day first or month first"),
        ("soon", "not a date"),
        ("5", "not a date"),
        ("60", "write 60d"),
        ("3650", "write 3650d"),
        ("25-12-31", "year first or year last"),
        ("251231", "year first or year last"),
        ("3 ms", "not a date"),
        ("2026-03-25 10:00 CST", "not a date"),
    ],
)
def test_an_ambiguous_date_is_refused_with_the_cause(text, cause):
    with pytest.raises(RethreadError, match=cause):
        parse_date("since", text)


@pytest.mark.parametrize("month", range(1, 13))
def test_a_month_is_never_taken_for_a_unit_of_time(month):
    latest = max(day for year in (0, 1) if (day := datetime(date.today().year - year, month, 15)) <= datetime.now())
    for name in (calendar.month_name[month], calendar.month_abbr[month]):
        assert parse_date("since", f"15 {name}") == parse_date("since", f"{name} 15") == latest.timestamp()
        assert datetime.fromtimestamp(parse_date("until", name)).month == month


@pytest.mark.parametrize(
    "text",
    [
        "15 May",
        "1 Dec",
        "May",
        "3650",
        "2024 10:00",
        "25-12-31",
        "3/25/24",
        "14:00",
        "d",
        "last year",
        "3m",
        "4102444800",
    ],
)
def test_a_cutoff_that_is_ambiguous_or_not_past_is_refused(text):
    with pytest.raises(RethreadError, match=r"[Ww]rite|Give"):
        parse_cutoff("--before", text)


def test_a_cutoff_may_be_today_but_not_tomorrow():
    assert parse_cutoff("--before", date.today().isoformat()) == parse_date("since", "today")
    with pytest.raises(RethreadError, match="in the future"):
        parse_cutoff("--before", (date.today() + timedelta(days=1)).isoformat())


@pytest.mark.parametrize(
    "text", ["15 May 2024", "2024-05", "20240515", "2024-05-15T10:00:00Z", "1715767200", "90d", "a year ago", "now"]
)
def test_a_clear_cutoff_means_what_it_does_in_a_search(text):
    assert parse_cutoff("--before", text) == pytest.approx(parse_date("since", text), abs=30)
