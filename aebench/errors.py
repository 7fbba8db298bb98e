"""Mistakes that the user can mend, which end in a short message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A wrong name, value or file. The message gives the cause and what to do."""


def unknown(what: str, name: object, valid: Iterable[str]) -> UserError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    names = {option.lower(): option for option in valid}
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
    choices = f" Choose from: {', '.join(names.values())}." if 0 < len(names) <= 24 else ""
    return UserError(f"Unknown {what} '{name}'.{hint}{choices}")


def one_of(what: str, name: str, valid: Iterable[str]) -> str:
    """Return `name` if it is among `valid`."""
    valid = list(valid)
    if name not in valid:
        raise unknown(what, name, valid)
    return name


def at_least(key: str, value: object, least: int) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UserError(f"{key} must be a whole number of at least {least}, not {value}.")
    return value
