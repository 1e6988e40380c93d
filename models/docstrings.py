"""Lets estimators that share parameters share the text that documents them."""

import inspect
import re
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)
_HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def with_inherited_docs(cls: _Class) -> _Class:
    """Add the Parameters and Attributes of a class's bases to those of its own docstring."""
    sections: dict[str, list[str]] = {"Parameters": [], "Attributes": [], "Examples": []}
    for base in cls.__mro__:
        if base.__module__.startswith("assay."):
            _, *parts = _HEADING.split(inspect.cleandoc(base.__doc__ or ""))
            for heading, text in zip(parts[::2], parts[1::2], strict=True):
                sections.setdefault(heading, []).append(text.strip())
    lines = [_HEADING.split(inspect.cleandoc(cls.__doc__ or ""))[0].strip()]
    for heading, texts in sections.items():
        lines += ["", heading, "-" * len(heading), *texts]
    cls.__doc__ = "\n".join(lines)
    return cls
