"""Date formats for templates. Each returns "" for a date that it cannot render."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

from builder.wiki.prose.templates.numbers import parse_small_integer

_DOTTED_DATE = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{1,4})")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
# The first day of the Gregorian calendar, as a Julian (year, month, day).
_GREGORIAN_START = (1582, 10, 5)


def format_date(
    month_names: Sequence[str],
    day: str,
    month: str = "",
    year: str = "",
    julian_day: str = "",
    julian_month: str = "",
    julian_year: str = "",
) -> str:
    """Format a date, or with `julian_day` an Old Style and New Style date: "26 May (6 June) 1799".

    A month is a number or a name. Without `month`, `day` may be a full date: "6.6.1799" or "1799-06-06".
    """
    if not month and (match := _DOTTED_DATE.fullmatch(day)):
        day, month, year = match.groups()
    elif not month and (match := _ISO_DATE.fullmatch(day)):
        year, month, day = match.groups()
    day = day.lstrip("0")
    month = month.lstrip("0")
    julian_day = julian_day.lstrip("0")
    # The Julian calendar lags, so a greater day number is in the previous month.
    if not julian_month and (parse_small_integer(julian_day) or 0) > (parse_small_integer(day) or 31):
        julian_month, julian_year = _get_previous_month(month_names, month, year)
    month_name = _get_month_name(month_names, month)
    julian_month_name = _get_month_name(month_names, julian_month)
    if month_name is None or julian_month_name is None:
        return ""
    if "." in day + julian_day or (day and year and not month):
        return ""
    day_and_month = _join_nonempty(day, month_name)
    if not julian_day:
        return _join_nonempty(day_and_month, year)
    julian_day_and_month = _join_nonempty(julian_day, julian_month_name)
    if julian_year and julian_year != year:
        return f"{julian_day_and_month} {julian_year} ({_join_nonempty(day_and_month, year)})"
    if julian_day.isdecimal() and julian_month_name in ("", month_name):
        return _join_nonempty(f"{julian_day} ({day})", month_name, year)
    return _join_nonempty(f"{julian_day_and_month} ({day_and_month})", year)


def format_julian_date(month_names: Sequence[str], text: str) -> str:
    """Format a Julian date such as "26.5.1799" together with its Gregorian equivalent, if it has one."""
    match = _DOTTED_DATE.fullmatch(text)
    if not match:
        return ""
    day, month, year = map(int, match.groups())
    if (year, month, day) < _GREGORIAN_START:
        return format_date(month_names, text)
    # The offset between the calendars changes at the end of February.
    century = (year - 1 if month <= 2 else year) // 100
    offset_days = century - century // 4 - 2
    try:
        gregorian = date(year, month, 1) + timedelta(day - 1 + offset_days)
    except (ValueError, OverflowError):
        return ""
    fields = (gregorian.day, gregorian.month, gregorian.year, day, month, year)
    return format_date(month_names, *map(str, fields))


def _get_month_name(month_names: Sequence[str], month: str) -> str | None:
    """Return the name of a numeric `month`, or None if it is out of range. Other text is returned as is."""
    month_number = parse_small_integer(month)
    if month_number is None:
        return month
    return month_names[month_number - 1] if 1 <= month_number <= len(month_names) else None


def _get_previous_month(month_names: Sequence[str], month: str, year: str) -> tuple[str, str]:
    """Return the previous month's number ("0" if unknown) and its year ("" if equal to `year`)."""
    month_number = parse_small_integer(month) or 1
    if month in month_names:
        month_number = month_names.index(month) + 1
    if month_number == 1 and (year_number := parse_small_integer(year)):
        return "12", str(year_number - 1)
    return str(month_number - 1), ""


def _join_nonempty(*parts: str) -> str:
    return " ".join(filter(None, parts))
