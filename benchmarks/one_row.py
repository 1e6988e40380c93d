"""Time one row through a saved model: as a frame, and as a served JSON record.

python benchmarks/one_row.py TABLE TARGET [MODEL]
"""

import json
import sys
import tempfile
import timeit

import pandas as pd

import assay
from assay.served import Served

_CALLS = 200


def main(table: str, target: str, model: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as workspace:
        settings = {"models": [model]} if model else {}
        result = assay.run(table, target=target, workspace=workspace, **settings)
        predictor = assay.load(result.run, workspace)
    row = pd.read_csv(table, nrows=1).drop(columns=target)
    records, served = json.loads(row.to_json(orient="records")), Served(predictor)
    print(f"{result.winner}, {row.shape[1]} columns")
    for door, call in ("frame", lambda: predictor.predict(row)), ("record", lambda: served.predict(records)):
        seconds = min(timeit.repeat(call, number=_CALLS, repeat=3)) / _CALLS
        print(f"{door:<8}{seconds * 1000:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
