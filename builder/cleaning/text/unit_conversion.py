"""Recognize one quantity in two units, such as "24 hours" and "a day", or "10 miles" and "16 km"."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from builder.cleaning.text.terms import Tag, Tags


class _Unit(NamedTuple):
    base_unit: str
    # The number of base units in one unit.
    factor: Decimal
    is_imperial: bool = False


# Months have no fixed length, so they do not convert to days.
_UNITS = {
    ("unit", "second"): _Unit("second", Decimal(1)),
    ("unit", "minute"): _Unit("second", Decimal(60)),
    ("unit", "hour"): _Unit("second", Decimal(3_600)),
    ("unit", "day"): _Unit("second", Decimal(86_400)),
    ("unit", "week"): _Unit("second", Decimal(604_800)),
    ("unit", "month"): _Unit("month", Decimal(1)),
    ("unit", "year"): _Unit("month", Decimal(12)),
    ("unit", "century"): _Unit("month", Decimal(1_200)),
    ("unit", "mm"): _Unit("m", Decimal("0.001")),
    ("unit", "cm"): _Unit("m", Decimal("0.01")),
    ("unit", "m"): _Unit("m", Decimal(1)),
    ("unit", "km"): _Unit("m", Decimal(1_000)),
    ("unit", "inch"): _Unit("m", Decimal("0.0254"), is_imperial=True),
    ("unit", "foot"): _Unit("m", Decimal("0.3048"), is_imperial=True),
    ("unit", "yard"): _Unit("m", Decimal("0.9144"), is_imperial=True),
    ("unit", "mile"): _Unit("m", Decimal("1609.344"), is_imperial=True),
    ("unit", "m2"): _Unit("m2", Decimal(1)),
    ("unit", "ha"): _Unit("m2", Decimal(10_000)),
    ("unit", "km2"): _Unit("m2", Decimal(1_000_000)),
    ("unit", "g"): _Unit("kg", Decimal("0.001")),
    ("unit", "kg"): _Unit("kg", Decimal(1)),
    ("unit", "centner"): _Unit("kg", Decimal(100)),
    ("unit", "t"): _Unit("kg", Decimal(1_000)),
    # The currency and the unit of mass are one word.
    ("currency", "pound"): _Unit("kg", Decimal("0.45359237"), is_imperial=True),
}
# Translators round a conversion between imperial and metric units.
_MAX_RELATIVE_ROUNDING_ERROR = Decimal("0.04")

Quantity = tuple[Decimal, Tag]


def build_quantities(value: Decimal, unit_tags: Tags) -> Iterator[Quantity]:
    """Yield `value` with each convertible unit in `unit_tags`."""
    return ((value, tag) for tag in unit_tags if tag in _UNITS)


def has_equal_quantity(quantity: Quantity, candidates: Iterable[Quantity]) -> bool:
    """Return whether any of `candidates` equals `quantity` after conversion."""
    value, tag = quantity
    unit = _UNITS[tag]
    magnitude = value * unit.factor
    for other_value, other_tag in candidates:
        other_unit = _UNITS[other_tag]
        is_rounded = unit.is_imperial != other_unit.is_imperial
        other_magnitude = other_value * other_unit.factor
        tolerance = _MAX_RELATIVE_ROUNDING_ERROR * max(magnitude, other_magnitude) if is_rounded else 0
        if unit.base_unit == other_unit.base_unit and abs(magnitude - other_magnitude) <= tolerance:
            return True
    return False
