"""A user's own transformer as a step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from assay.data import UserStep
from assay.errors import InputError

X = pd.DataFrame(
    {
        "age": [20.0, 30, 40, 50],
        "wage": [1.0, 0, 3, 4],
        "town": pd.Categorical(["a", "b", "a", None]),
        "note": ["red car", "blue car", "red bus", "old bus"],
    },
    index=[7, 3, 9, 5],
)


def test_chosen_columns_are_replaced_and_traced_to_their_sources():
    transformer = PolynomialFeatures(include_bias=False)
    rows = UserStep(transformer, ["age", "wage"]).fit_rows(X)
    assert rows.X["wage^2"].tolist() == [1, 0, 9, 16]
    assert rows.X[["town", "note"]].equals(X[["town", "note"]])
    assert (rows.sources["age^2"], rows.sources["wage^2"]) == ("age", "wage")
    assert not hasattr(transformer, "n_features_in_")


def test_an_array_of_mixed_columns_gets_its_types_back():
    mixed = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    step = UserStep(mixed).fit(X)
    assert list(step.types_.values()) == ["number", "number", "category", "text"]
    assert_allclose(step.transform(X.iloc[3:]).iloc[0, 0], 15 / np.std(X["age"]))


def test_sparse_output_and_a_single_column_of_text():
    assert UserStep(CountVectorizer(), "note").fit_rows(X).X["red"].tolist() == [1, 0, 1, 0]
    assert UserStep(OneHotEncoder(), ["town"]).fit_rows(X).sources["town_b"] == "town"


def test_a_step_that_writes_sorts_or_divides_by_zero_harms_nothing():
    def careless(frame):
        frame["age"] /= frame["wage"]
        return frame.sort_values("wage")

    assert_allclose(
        UserStep(FunctionTransformer(careless)).fit_transform(X)["age"], [20, np.nan, 40 / 3, 12.5]
    )
    assert X["age"].tolist() == [20, 30, 40, 50]


def test_an_unseeded_step_repeats():
    step = UserStep(GaussianRandomProjection(1), ["age", "wage"])
    assert step.fit_transform(X).equals(step.fit_transform(X))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (UserStep(StandardScaler()), "StandardScaler failed with ValueError(.|\n)*apply_to"),
        (UserStep(StandardScaler(), ["wages"]), "Did you mean 'wage'"),
        (UserStep(FunctionTransformer(pd.DataFrame.dropna)), "3 rows for 4"),
        (UserStep(FunctionTransformer(pd.get_dummies)), "learn its columns in fit"),
    ],
)
def test_a_failure_names_the_step_and_the_remedy(step, message):
    with pytest.raises(InputError, match=message):
        step.fit(X).transform(X.iloc[:1])
