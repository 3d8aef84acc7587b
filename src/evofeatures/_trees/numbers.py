"""Rounds and prints the constants of formulas."""

import math

# An unrounded float has 16 or 17 digits, but one in a few hundred happens to have 14.
_SHORT_DIGITS, _SHORT_DIGITS_OF_A_TIMESTAMP = 10, 14


def round_to(value: float, digits: int, magnitude: float | None = None) -> float:
    """Round to `digits` significant digits of `magnitude`, which is by default the value itself."""
    magnitude = abs(value if magnitude is None else magnitude)
    if not 0 < magnitude < 1e305:
        return value
    return round(value, digits - 1 - math.floor(math.log10(magnitude))) + 0.0


def round_outward(low: float, high: float, digits: int = 3) -> tuple[float, float]:
    """Widen a range slightly, so that its ends have few digits. They keep their signs."""
    width = high - low

    def up(end: float) -> float:
        magnitude = min(abs(end), width)
        if not 1e-300 < magnitude <= abs(end) < 1e300:
            return end
        step = 10.0 ** (math.floor(math.log10(magnitude)) + 1 - digits)
        nearest = round_to(end, digits, magnitude)
        return nearest if nearest >= end else max(round_to(nearest + step, digits, magnitude), end)

    return -up(-low) + 0.0, up(high)


def shorten(value: float, digits: int | None, magnitude: float | None = None) -> float:
    """Round for printing, but keep every digit of a number that the fit has already rounded."""
    return value if digits is None or is_short(value) else round_to(value, digits, magnitude)


def is_short(value: float) -> bool:
    """Whether the number has so few digits that a fit must have rounded it."""
    digits = _SHORT_DIGITS if abs(value) < 1e7 else _SHORT_DIGITS_OF_A_TIMESTAMP
    return round_to(value, digits) == value


def format_number(value: float, digits: int | None) -> str:
    """The shortened number, in the fewest characters that read back as it."""
    return repr(shorten(float(value), digits) + 0.0).removesuffix(".0")


def round_between(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`; of several, the most central."""
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    candidates = (round_to(middle, digits) for digits in range(1, 16))
    return next((value for value in candidates if low <= value <= high), middle)
