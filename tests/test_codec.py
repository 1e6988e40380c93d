"""What is stored comes back as it was, and a stored file can build nothing but our own records."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay import codec
from assay.errors import InputError

leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
)


@given(values)
def test_plain_values_round_trip(tmp_path, value):
    codec.save(value, tmp_path / "value.json")
    assert repr(codec.load(tmp_path / "value.json")) == repr(value)


def test_a_frame_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "$": [1.5, np.nan],
            "类": pd.Categorical(["b", None], ["b", "a"]),
            "day": pd.to_datetime(["2024-02-29", None]),
            "text": ["=1+1", None],
        },
        pd.Index(["x", "y"], name="row"),
    )
    codec.save(frame, tmp_path / "frame.json")
    pd.testing.assert_frame_equal(codec.load(tmp_path / "frame.json"), frame)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": 1, "value": {"$": "object", "class": "Popen", "state": {}}}, "class 'Popen'"),
        ({"format": 99, "value": 1}, "Upgrade assay"),
        ({"value": 1}, "Cannot open"),
    ],
)
def test_a_foreign_file_is_refused(tmp_path, document, message):
    (tmp_path / "value.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        codec.load(tmp_path / "value.json")
