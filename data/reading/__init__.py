"""Read a source into a table whose columns have types and roles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assay.data.reading.dataset import Dataset, read_table, read_text
    from assay.data.reading.new_rows import read_as

__all__ = ["Dataset", "read_as", "read_table", "read_text"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `sources` can be imported without pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "new_rows" if name == "read_as" else "dataset"
    return getattr(import_module(f"{__name__}.{module}"), name)
