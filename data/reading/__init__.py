"""Read a source into a table whose columns have types and roles.

`formats` turns a source into parts, batches of named columns of cells, and asks `layout` where the table is
if the source is a grid. `values` gives each column a type and a role. `dataset` runs the two for training,
and `new_rows` for prediction.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assay.data.reading.dataset import Dataset, read_table
    from assay.data.reading.new_rows import read_as

__all__ = ["Dataset", "read_as", "read_table"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `sources` can be imported without pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "new_rows" if name == "read_as" else "dataset"
    return getattr(import_module(f"{__name__}.{module}"), name)
