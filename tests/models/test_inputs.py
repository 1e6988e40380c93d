"""The shortcuts in reading X and the parameter checks that every family shares."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from assay.errors import InputError
from assay.models import checks
from assay.models.base import Estimator
from assay.models.inputs import read_matrix

CELLS = np.arange(6.0).reshape(3, 2)
FRAME = pd.DataFrame(CELLS, columns=["a", "密度"])
INPUTS = {
    "floats": CELLS,
    "singles": CELLS.astype(np.float32),
    "integers": CELLS.astype(np.uint8),
    "swapped bytes": CELLS.astype(">f8"),
    "lists": CELLS.tolist(),
    "one column": CELLS[:, :1],
    "one dimension": CELLS[0],
    "no rows": CELLS[:0],
    "frame": FRAME,
    "single frame": FRAME.astype(np.float32),
    "mixed frame": FRAME.astype({"a": int}),
    "nullable frame": FRAME.astype("Int64"),
    "reordered": FRAME.iloc[:, ::-1],
    "numbered": pd.DataFrame(CELLS),
    "partly named": FRAME.set_axis(["a", 1], axis=1),
    "repeated names": FRAME.set_axis(["a", "a"], axis=1),
    "empty frame": FRAME[:0],
    "text": FRAME.assign(a="x"),
}


def outcome(read, learned, X, reset):
    model = Estimator()
    validate_data(model, learned)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            matrix = read(model, X, reset)
        except (ValueError, TypeError) as error:
            return repr(error)
    return matrix.dtype, matrix.tolist(), repr(vars(model)), [str(warning.message) for warning in caught]


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("single", [False, True])
def test_reading_gives_scikit_learns_matrix_names_warnings_and_errors(name, single):
    def ours(model, X, reset):
        return read_matrix(model, X, reset, single=single)

    def theirs(model, X, reset):
        return validate_data(model, X, reset=reset, dtype=[np.float64, np.float32] if single else np.float64)

    for learned in (CELLS, FRAME):
        for reset in (False, True):
            arguments = learned, INPUTS[name], reset
            assert outcome(ours, *arguments) == outcome(theirs, *arguments)


def test_an_unfitted_model_says_so():
    class Model(Estimator):
        def fit(self, X): ...

    with pytest.raises(NotFittedError):
        read_matrix(Model(), CELLS, reset=False)


@pytest.mark.parametrize(("cell", "allow"), [(np.nan, "finite"), (np.inf, "finite"), (-np.inf, "nan")])
def test_cells_that_are_not_allowed_are_refused(cell, allow):
    with pytest.raises(InputError, match="infinity"):
        read_matrix(Estimator(), FRAME.assign(a=[0, cell, 1]), allow=allow)


@pytest.mark.parametrize("value", [True, "1", None, -1, np.nan, np.inf])
@pytest.mark.parametrize("check", [checks.check_count, checks.check_counts, checks.check_number])
def test_a_parameter_that_is_no_amount_is_refused_by_name(check, value):
    with pytest.raises(InputError, match=r"^size is .*\. Give"):
        check("size", value)


def test_a_refusal_states_both_bounds():
    with pytest.raises(InputError, match="above 0 and at most 1"):
        checks.check_share("share", 0)
    with pytest.raises(InputError, match="at least 0 and below 1"):
        checks.check_number("momentum", 1, below=1)
