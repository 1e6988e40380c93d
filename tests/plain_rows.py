"""A frame as a study's rows, without the reader, for tests that make thousands of tables."""

from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.study import Study


def rows_of(frame, kind="regress", **settings):
    """The target is `y`."""
    types = {name: "number" if dtype.kind in "fiu" else "category" for name, dtype in frame.dtypes.items()}
    columns = [Column(name, column_type, "feature") for name, column_type in types.items()]
    return Rows.all(Dataset(frame, columns, []), Study(target="y", kind=kind, **settings))
