"""The words of reports and findings, in the study's language.

English is written in place, through `say`. Another language is one catalogue beside this file, which maps
each English template to its translation. Errors stay in English, so that they can be searched for.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files

_language: ContextVar[str] = ContextVar("language", default="en")


def say(template: str, /, **values: object) -> str:
    """Translate a literal template, then fill it in. Call it when the words are needed, never at import.

    >>> say("{share:.0%} of the rows", share=0.25)
    '25% of the rows'
    """
    text = catalogue(_language.get()).get(template, template)
    if "metric" in values and (title := metric_title(str(values["metric"]))) != values["metric"]:
        values["metric"] = title
        text = re.sub(" ?{metric} ?", "{metric}", text)  # Chinese sets only Latin words apart.
    return text.format(**values)


def metric_title(name: str) -> str:
    """English uses the name that the settings take. `say` applies this to a field called `metric`."""
    return name if _language.get() == "en" else _metric_titles(_language.get()).get(name, name)


@cache
def _metric_titles(language: str) -> dict[str, str]:
    return json.loads((files(__name__) / f"metrics.{language}.json").read_text(encoding="utf-8"))


def paragraph(*sentences: str) -> str:
    """Join the sentences that are not empty. Chinese puts no space between them.

    >>> paragraph("One.", "", "Two.")
    'One. Two.'
    """
    return say(" ").join(filter(None, sentences))


def listed(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names for a report. An error uses `assay.errors.quoted`.

    >>> listed("abc", limit=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)) for name in names]
    shown = say(", ").join(quoted[:limit])
    return (
        say("{names} and {rest:,} more", names=shown, rest=len(quoted) - limit) if quoted[limit:] else shown
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Put a count before its noun, which is a literal.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    english = noun if count == 1 else plural or noun + "s"
    return catalogue(_language.get()).get(f"{{count:,}} {noun}", f"{{count:,}} {english}").format(count=count)


@contextmanager
def speaking(language: str) -> Iterator[None]:
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


def current_language() -> str:
    return _language.get()


@cache
def catalogue(language: str) -> dict[str, str]:
    if language == "en":
        return {}
    return json.loads((files(__name__) / f"{language}.json").read_text(encoding="utf-8"))
