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
from assay.models.inputs import TableEstimator, check_classes, level_codes, read_matrix, seen_levels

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
    "nullable and flags": FRAME.astype({"a": "Int64"}).assign(b=[True, False, True]),
    "reordered": FRAME.iloc[:, ::-1],
    "numbered": pd.DataFrame(CELLS),
    "two levels of names": FRAME.set_axis(pd.MultiIndex.from_product([["a"], [1, 2]]), axis=1),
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
@pytest.mark.parametrize("rows", [3, 30_000])
def test_cells_that_are_not_allowed_are_refused(cell, allow, rows):
    X = pd.DataFrame(np.full((rows, 2), 1e308))
    assert read_matrix(Estimator(), X, allow=allow).shape == X.shape
    X.iloc[1, 1] = cell
    with pytest.raises(InputError, match="infinity"):
        read_matrix(Estimator(), X, allow=allow)


@pytest.mark.parametrize(
    "dtype", ["str", "string[python]", object, pd.CategoricalDtype(["z", "乙", "a", "b"])]
)
def test_a_category_is_coded_by_its_text_however_it_is_held(dtype):
    levels = seen_levels(pd.Series(["乙", None, "b", "乙"], dtype=dtype))
    assert levels.tolist() == ["b", "乙"]
    assert level_codes(pd.Series(["a", "乙", None, "b"], dtype=dtype), levels).tolist() == [-1, 1, -1, 0]


@pytest.mark.parametrize(("learned", "given"), [([1, 2], [2, None, 1]), ([1.0, 2.0], [2, 3, 1])])
def test_a_whole_number_is_one_category_as_an_integer_and_as_a_float(learned, given):
    levels = seen_levels(pd.Series(learned, dtype="category"))
    assert level_codes(pd.Series(given), levels).tolist() == [1, -1, 0]


@pytest.mark.parametrize(("cell", "message"), [("many", "'密度' needs numbers"), (np.inf, "infinity")])
def test_a_number_column_among_categories_refuses_what_is_no_number(cell, message):
    model, table = TableEstimator(), FRAME.assign(a="x")
    model._learn_table(table)
    with pytest.raises(InputError, match=message):
        model._code_table(table.assign(密度=cell))


@pytest.mark.parametrize("labels", [[3, 0, 3, 1], [-1, 1, 1, -1], [9, 0, 9, 100], [True, False, True, True]])
def test_classes_are_numpys_distinct_values(labels):
    y = pd.Series(labels, dtype=bool if labels[0] is True else np.int8)
    for ours, theirs in zip(check_classes(y, 4), np.unique(y, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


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
