"""Dates as people and programs write them. One that has two readings is refused, not guessed."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from filter_service.errors import InputError
from filter_service.model.values import as_text

DateOrder = Literal["dmy", "mdy"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_DATE = {"", "-", "null", "none", "nan", "nat", "n/a", "na"}
_NUMBER = re.compile(r"\d+(\.\d+)?")
_RFC_822 = re.compile(r"\w{3}, \d\d? \w{3} [12]\d{3} \d\d:\d\d:\d\d (GMT|[+-]\d{4})")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_ZONE_HOURS = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10, "NST": -3.5, "NDT": -2.5, "BRT": -3, "ART": -3},
    **{"MET": 1, "MEST": 2, "MEZ": 1, "MESZ": 2, "TRT": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3},
    **{"PKT": 5, "NPT": 5.75, "ICT": 7, "WIB": 7, "HKT": 8, "SGT": 8, "MYT": 8, "PHT": 8},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "NZST": 12, "NZDT": 13},
}
_ZONE_REGIONS = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_ZONE_NAME = re.compile(r" ?\[?\b([A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+)\]?$")
_REWRITES = (
    # dateutil reads GMT+2 as POSIX does, two hours behind. People mean two hours ahead.
    (re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)"), ""),
    # A zone's name after its offset, as JavaScript and Go write it.
    (re.compile(r"(:\d\d(?:\.\d+)? ?[+-]\d\d:?\d\d) ?(?:\(.*\)|[A-Z]{1,5})$"), r"\1"),
    # The day of the week, in any language and spelling.
    (re.compile(r"^[^\W\d]+\.?, ?(?=\d\d?[ -][^\W\d]|[^\W\d]+\.? \d)"), ""),
    (re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]"), r"\1-\2-\3 "),
    (re.compile(r" [-–|] (?=\d\d?:\d\d)(?<!:\d\d . )"), " "),  # between the date and the time
)


def read_date(value: object, order: DateOrder | None = None) -> datetime | None:
    """Parse a date into UTC. One that names no time zone is taken to be in UTC."""
    try:
        if isinstance(value, datetime):
            if value != value:  # pandas' NaT
                return None
            moment = datetime.combine(value.date(), value.timetz())  # orjson refuses subclasses
        elif isinstance(value, date):
            moment = datetime(value.year, value.month, value.day)
        else:
            text = as_text("date", value).strip()
            if text.lower() in _NO_DATE:
                return None
            moment = _from_text(text, order)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except InputError:
        raise
    except (ValueError, ArithmeticError, ZoneInfoNotFoundError, IsADirectoryError):
        raise InputError(f"cannot read {value!r:.60} as a date; write it as 2026-03-31") from None


def _from_text(text: str, order: DateOrder | None) -> datetime:
    if len(text) > 100:
        raise ValueError
    if text[4:5] == "-":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if _RFC_822.fullmatch(text):  # most feeds' form, which dateutil reads ten times slower
        return parsedate_to_datetime(text)
    if _NUMBER.fullmatch(text):
        return _from_number(text)
    text = _YEAR_LAST.sub(lambda found: _year_first(found, order), text, count=1)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    start, space, last = text.rpartition(" ")
    if last.upper() in _ZONE_HOURS:  # dateutil takes only capitals for a zone
        text = start + space + last.upper()
    region = _ZONE_NAME.search(text)
    text = text[: region.start()] if region else text
    # dateutil takes missing parts from the default: its year means that the text had none.
    moment = parser.parse(text, default=datetime(4, 1, 1), tzinfos=_zone)
    if moment.year == 4:
        raise InputError(f"the date {text!r} has no year")
    return moment.replace(tzinfo=ZoneInfo(region[1])) if region and not moment.tzinfo else moment


def _from_number(text: str) -> datetime:
    digits = len(text.partition(".")[0])
    compact = {4: "%Y", 8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
    if text.isdigit() and digits in compact:
        return datetime.strptime(text, compact[digits])
    per_second = {9: 1, 10: 1, 13: 10**3, 16: 10**6, 19: 10**9}
    if digits == 12 and text[0] > "2":  # milliseconds before 2001, and not a year to the minute
        per_second[12] = 10**3
    if digits not in per_second:
        raise InputError(f"the number {text} is not plainly a date; write it as 2026-03-31")
    return _EPOCH + timedelta(seconds=float(text) / per_second[digits])


def _year_first(found: re.Match[str], order: DateOrder | None) -> str:
    """Rewrite a date such as 31/03/2026 so that it has one reading."""
    first, second, year = int(found[1]), int(found[3]), found[4]
    if order is None:
        if len(year) == 2 or (first != second and max(first, second) <= 12):
            raise InputError(
                f"the date {found[0]!r} can be read in more than one way; write it as "
                "2026-03-31, or set date_order to dmy or mdy"
            )
        order = "dmy" if first > 12 else "mdy"
    day, month = (first, second) if order == "dmy" else (second, first)
    century = datetime.strptime(year, "%Y" if len(year) == 4 else "%y")
    return date(century.year, month, day).isoformat()


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name in _ZONE_REGIONS:
        return ZoneInfo(f"America/{_ZONE_REGIONS[name]}")
    if name and name not in _ZONE_HOURS:
        raise InputError(f"the time zone {name} is unknown or ambiguous; write it as +05:30")
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name else None
