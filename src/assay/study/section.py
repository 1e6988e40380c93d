"""The base of every group of settings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, and refuses unknown keys. A field's docstring is its line in the manual and in `assay init`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    def restricted_to(self, names: Sequence[str]) -> Self:
        """A copy that holds only these settings. A dotted name reaches into a section."""
        copy = self.model_copy()
        settings = vars(copy)
        for name in list(settings):
            inner = [each.removeprefix(f"{name}.") for each in names if each.startswith(f"{name}.")]
            if name in names:
                continue
            if inner:
                settings[name] = settings[name].restricted_to(inner)
            else:
                del settings[name]
        return copy

    if not TYPE_CHECKING:  # A type checker would take every attribute for valid.

        def __getattr__(self, name: str) -> object:
            if name in type(self).model_fields:
                raise LookupError(f"A stage read the setting {name!r}, which its declaration lacks.")
            return super().__getattr__(name)
