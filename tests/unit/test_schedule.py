from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.delivery.schedule import back_off, burst_end, next_digest
from filter_service.model.destination import Destination

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]
CHANGES = [datetime(2027, month, day, tzinfo=UTC) for month, day in [(3, 10), (3, 25), (10, 1)]]


def digests(start, count, **fields):
    destination = Destination(kind="email", address="reader@example.org", **fields)
    due, zone = start.timestamp(), ZoneInfo(destination.timezone)
    return [
        datetime.fromtimestamp(due := next_digest(destination, due), zone) for _ in range(count)
    ]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(ZONES), st.sampled_from(CHANGES), st.times())
def test_a_daily_digest_goes_once_each_local_day(zone, start, at):
    days = digests(start, 40, schedule="daily", at=f"{at:%H:%M}", timezone=zone)
    assert {later.date() - earlier.date() for earlier, later in pairwise(days)} == {timedelta(1)}


@pytest.mark.parametrize("start", [datetime(2027, 3, 27, 20), datetime(2027, 10, 30, 20)])
def test_an_hourly_digest_keeps_its_pace_when_the_clocks_change(start):
    hours = digests(start, 12, schedule="hourly", at="08:15", timezone="Europe/Berlin")
    assert {b.timestamp() - a.timestamp() for a, b in pairwise(hours)} == {3600}
    assert {hour.minute for hour in hours} == {15}


def test_a_weekly_digest_keeps_its_local_day_and_time():
    weeks = digests(CHANGES[0], 4, schedule="weekly", weekday="friday", timezone="Europe/Berlin")
    assert [f"{week:%d %H:%M}" for week in weeks] == [
        "12 08:00",
        "19 08:00",
        "26 08:00",
        "02 08:00",
    ]


def test_a_burst_ends_when_quiet_and_never_waits_for_ever():
    assert burst_end(0, 2, quiet=5, recent_messages=0) == 7
    assert burst_end(0, 59, quiet=5, recent_messages=0) == 60
    assert burst_end(0, 2, quiet=5, recent_messages=2) == 22
    assert burst_end(0, 2, quiet=5, recent_messages=99) == 600


def test_retries_double_up_to_an_hour():
    assert 1.6 <= back_off(1, 2) <= 2
    assert 12.8 <= back_off(4, 2) <= 16
    assert 2880 <= back_off(5000, 2) <= 3600
