"""The errors that a user can act on. Any other exception is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches

from assay.language import listed, speaking


class AssayError(Exception):
    """Names its cause and its remedy, so it is shown without a traceback."""

    exit_status = 2
    result: object = None
    """The run's `Result`, if one was recorded before the error."""


class InputError(AssayError, ValueError):
    """The input or the call is wrong."""


class SourceUnavailableError(InputError):
    """The source failed for a reason that may pass, so reading it is worth another try."""


class TrackingError(AssayError):
    """MLflow cannot be reached, or refused a call."""


class DataCheckError(AssayError):
    """A critical data check stopped the run before training."""

    exit_status = 3


def quoted(names: Iterable[object], limit: int = 5) -> str:
    """`listed` for an error, which stays in English whatever the study's language."""
    with speaking("en"):
        return listed(names, limit)


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """Refuse a name, and offer the nearest valid one.

    >>> print(unknown("target column", "speceis", ["island", "species"]))
    Unknown target column 'speceis'. Did you mean 'species'?
    """
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return InputError(f"Unknown {what} {name!r}. Did you mean {choices[nearest[0]]!r}?")
    names = [repr(choice) for choice in choices.values()]
    if len(names) > 20:  # Both ends, since a table's target is often its last column.
        names[12:-6] = [f"{len(names) - 18:,} more"]
    remedy = f"Choose from {', '.join(names)}." if names else "There is none to choose from."
    return InputError(f"Unknown {what} {name!r}. {remedy}")
