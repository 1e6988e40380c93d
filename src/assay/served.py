"""A model inside MLflow. Requests reach it as they were written, so it answers as the command does.

MLflow's scoring server parses requests with pandas and NumPy. That turns the category NA into a gap and 007
into 7, and shifts the cells of records that lack a key. A signature does not prevent it, and refuses ordinary
rows such as a gap among integers. So the server's two parsers are replaced while it serves this model.
"""

import csv
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assay.errors import AssayError, InputError

_FORMS = {"dataframe_records", "dataframe_split", "inputs", "instances"}

_log = logging.getLogger(__name__)


class Served:
    """What MLflow calls. `predictor` is an `assay.predictor.Predictor`."""

    def __init__(self, predictor: Any) -> None:
        self.predictor = predictor
        server = sys.modules.get("mlflow.pyfunc.scoring_server")
        if server and not hasattr(server.parse_csv_input, "replaced_by_assay"):
            vars(server).update(
                parse_csv_input=_in_place_of(server.parse_csv_input, _csv_rows),
                infer_and_parse_data=_in_place_of(server.infer_and_parse_data, _json_rows),
            )

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        with _errors_as_answers():
            predictions = self.predictor.predict(_frame_of(model_input))
        for finding in self.predictor.findings:
            if finding.severity != "note":
                _log.warning("%s: %s", finding.code, finding.message)
        if not _is_serving():
            return predictions
        # JSON has null for a gap, and no NaN.
        cells = predictions.to_numpy(object)
        return pd.DataFrame(np.where(pd.isna(cells), None, cells), columns=predictions.columns, dtype=object)


def _is_serving() -> bool:
    return os.environ.get("_MLFLOW_IS_IN_SERVING_ENVIRONMENT", "").lower() == "true"


def _in_place_of(theirs: Callable[..., Any], ours: Callable[[Any], pd.DataFrame]) -> Callable[..., Any]:
    @wraps(theirs)
    def parse(*arguments: Any, **named: Any) -> Any:
        request, *schema = *arguments, *named.values()
        if not _is_serving() or any(schema):
            return theirs(*arguments, **named)
        with _errors_as_answers():
            return ours(request)

    vars(parse)["replaced_by_assay"] = True
    return parse


@contextmanager
def _errors_as_answers() -> Iterator[None]:
    """The server tells its client the message of its own errors only."""
    try:
        yield
    except AssayError as error:
        if not _is_serving():
            raise
        from mlflow.exceptions import MlflowException

        raise MlflowException.invalid_parameter_value(str(error)) from None


def _csv_rows(request: Any) -> pd.DataFrame:
    text = request.read() if hasattr(request, "read") else Path(request).read_text(encoding="utf-8")
    try:
        header, *rows = list(
            csv.reader(io.StringIO(text.removeprefix("\ufeff").strip("\r\n"), newline=""))
        ) or [[]]
    except csv.Error as error:
        raise InputError(f"The request is not CSV: {error}. Send it as pandas' to_csv writes it.") from None
    # An empty line is how a single column writes a gap.
    return _table(header, [row or [""] for row in rows if row or len(header) == 1])


def _json_rows(request: Mapping[str, Any]) -> pd.DataFrame:
    forms = _FORMS & request.keys()
    if len(forms) != 1:
        raise InputError(f"Give the rows under exactly one of {', '.join(sorted(_FORMS))}.")
    rows = request[forms.pop()]
    if "dataframe_split" not in request:
        return _frame_of(rows)
    if not isinstance(rows, dict) or not isinstance(rows.get("data"), list):
        raise InputError('Give dataframe_split as {"columns": [...], "data": [[...], ...]}.')
    return _table(rows.get("columns"), rows["data"])


def _frame_of(rows: Any) -> pd.DataFrame:
    """From a frame, records, one record, columns or an array."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, np.ndarray | pd.Series):
        return pd.DataFrame(rows)
    if isinstance(rows, Mapping):
        columns = [
            np.atleast_1d(cells) if isinstance(cells, np.ndarray) else cells for cells in rows.values()
        ]
        if not all(isinstance(cells, list | np.ndarray | pd.Series) for cells in columns):
            return _frame_of([rows])
        if len(set(map(len, columns))) > 1:
            raise InputError("The request's columns differ in length. Give each a cell for every row.")
        return _table(list(rows), list(zip(*columns, strict=True)))
    if not isinstance(rows, list):
        raise InputError('The request holds no rows. Give a list of records, such as [{"age": 31}].')
    if not all(isinstance(row, Mapping) for row in rows):
        return _table(None, rows)
    records = [dict(_flat(row)) for row in rows]
    names = list(dict.fromkeys(name for record in records for name in record))
    return _table(names, [[record.get(name) for name in names] for record in records])


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _table(names: list[Any] | None, rows: list[Any]) -> pd.DataFrame:
    """Each cell stays the Python value that it is, so that none is converted to suit its neighbours."""
    rows = [row if isinstance(row, list | tuple) else [row] for row in rows]
    width = len(names) if names is not None else len(rows[0]) if rows else 0
    cells = np.empty((len(rows), width), object)
    for place, row in enumerate(rows):
        if len(row) != width:
            raise InputError(
                f"Row {place + 1} has {len(row)} cells, and there are {width} columns. Correct it."
            )
        cells[place] = np.fromiter(row, object, width)
    return pd.DataFrame(cells, columns=names, dtype=object)
