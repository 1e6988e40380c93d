"""Free text and many-valued categories: what their steps learn, and that nothing leaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import RobustScaler, TargetEncoder

from assay import codec, data
from assay.data import sharing
from assay.data.columns import Column
from assay.data.prepared import TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.study import Study

FORMS = ["encoded", "ranked", "sparse", "table", "design", "scaled"]
ENGLISH = (
    [
        "the",
        "a",
        "we",
        "see",
        "go",
        "home",
        "late",
        "call",
        "today",
        "soon",
        "lunch",
        "work",
        "bus",
        "rain",
        "tea",
    ],
    "refund",
)
CHINESE = list("我们今天去看他在家里吃饭很好天气"), "退款"


def reviews(count=400, seed=0, language=ENGLISH):
    """The label is whether the note has the telling word, or the shop's number is a multiple of 5."""
    rng, (words, telling) = np.random.default_rng(seed), language
    has_word, shop = rng.random(count) < 0.3, rng.integers(40, size=count)
    notes = [rng.choice(words, 8).tolist() for _ in range(count)]
    for place in np.flatnonzero(has_word):
        notes[place].insert(rng.integers(8), telling)
    return pd.DataFrame(
        {
            "note": pd.array([(" " if language is ENGLISH else "").join(note) for note in notes], "str"),
            "shop": pd.Categorical([f"shop {number}" for number in shop]),
            "size": pd.Categorical(rng.choice(["S", "L", None], count)),
            "price": np.where(rng.random(count) < 0.1, np.nan, rng.gamma(2, size=count)),
            "y": (has_word | (shop % 5 == 0)).astype(np.int64),
        }
    )


def as_rows(frame, **settings):
    study = Study(source="table.csv", kind="classify", target="y", **settings)
    types = {"str": "text", "category": "category"}
    columns = [
        Column(name, types.get(str(dtype), "number"), "feature") for name, dtype in frame.dtypes.items()
    ]
    return Rows.all(Dataset(frame, columns, []), study)


def learn(form, frame, seed=0, **settings):
    rows = as_rows(frame, **settings)
    return Recipe({form: steps_for(form, rows.study.prepare)}, {}).learn(form, rows, seed)


def forest_auc(prepared, X, y):
    forest = ExtraTreesClassifier(20, random_state=0).fit(prepared.X, prepared.y)
    return roc_auc_score(y, forest.predict_proba(X)[:, 1])


@pytest.mark.parametrize("language", [ENGLISH, CHINESE], ids=["English", "Chinese"])
def test_a_telling_word_is_found_for_the_course_and_for_the_rest(language):
    training, new = reviews(language=language), reviews(seed=1, language=language)
    words = [name for name in learn("table", training)[1].X if name.startswith("note (")]
    assert f"note (has {language[1]})" in words
    preparation, prepared = learn("ranked", training)
    assert forest_auc(prepared, preparation.apply(new), new["y"]) > 0.97
    assert set(preparation.sources.values()) == {"note", "shop", "size", "price"}


def test_idle_remarks_leave_the_courses_table_as_it_was():
    kept = 0
    for seed in range(20):
        frame = reviews(200, seed)
        labels = np.random.default_rng(seed + 100).random(200) < 0.1
        kept += data.MarkWords().fit_transform(frame[["note", "price"]], labels).shape[1] > 1
    assert kept <= 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "prepare", [{}, {"select": 1, "balance": "smote", "outliers": "flag", "stable": True}, {"extract": "pca"}]
)
def test_a_stored_preparation_gives_each_row_alone_what_it_gives_it_among_others(form, prepare, tmp_path):
    preparation, prepared = learn(form, reviews(), prepare=prepare)
    codec.save(preparation, tmp_path / "preparation.json")
    stored, new = codec.load(tmp_path / "preparation.json"), reviews(4, seed=1)
    new["note"] = pd.array([None, "", "全新的 🙂 WORDS", new["note"][3]], "str")
    new["shop"] = pd.Categorical(["never seen", None, "shop 5", "shop 6"])
    together = preparation.apply(new)
    assert together.columns.tolist() == prepared.X.columns.tolist()
    for place in range(len(new)):
        pd.testing.assert_frame_equal(stored.apply(new.iloc[[place]]), together.iloc[[place]], rtol=1e-12)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("notes", [["a b", "c", None, "d e f"], ["甲", "乙", "丙", "丁"]])
def test_a_table_of_nothing_but_meaningless_text_still_has_columns(form, notes):
    frame = pd.DataFrame({"note": pd.array(notes, "str"), "y": [0, 1, 0, 1]})
    preparation, prepared = learn(form, frame)
    assert prepared.X.shape[1] == preparation.apply(frame).shape[1] > 0


def test_target_encodings_of_new_rows_match_scikit_learn():
    frame = reviews()
    X, y = frame[["shop"]], frame["y"] + frame["price"].fillna(0) / 10
    ours = data.EncodeTargets(smoothing=4).fit(X, y).transform(X)
    theirs = TargetEncoder(target_type="continuous", smooth=4.0).fit(X, y).transform(X)
    assert_allclose(ours["shop (mean y)"] + y.mean(), theirs[:, 0])
    assert_allclose(np.expm1(ours["shop (count)"]), X.groupby("shop")["shop"].transform("size"))


def test_a_pair_is_encoded_where_neither_column_tells_anything_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers([40, 4, 4], size=(2_000, 3)), columns=["a", "b", "c"])
    y = (X["a"] + X["b"]) % 2
    assert data.EncodeTargets().fit(X.astype("category"), y).groups_ == [["a"], ["a", "b"]]


def test_a_misspelt_value_lies_nearest_to_its_right_spelling():
    trades = ["plumber", "teacher", "nurse", "driver", "baker", "judge", "miner", "pilot"]
    titles = [f"{trade} grade {grade}" for trade in trades for grade in "ABCDE"]
    step = data.EncodeText().fit(pd.DataFrame({"job": pd.Categorical(titles)}))
    known, new = (
        step.transform(pd.DataFrame({"job": pd.Categorical(values)})).drop(columns="job").to_numpy()
        for values in (titles, ["TEACHERR grade B"])
    )
    assert titles[np.linalg.norm(known - new, axis=1).argmin()].startswith("teacher")


@pytest.mark.parametrize("step_class", [data.EncodeTargets, data.AddLinearScore])
@pytest.mark.parametrize("split", ["random", "groups", "times"])
def test_a_training_row_never_sees_its_own_target_its_groups_or_a_later_one(step_class, split):
    frame, units = reviews(), np.random.default_rng(0).permutation(400) // 4
    X = frame[["shop"] if step_class is data.EncodeTargets else ["note", "shop"]]
    hidden = {"random": np.arange(400) == 7, "groups": units == 7, "times": units >= 93}[split]
    watched = units <= 93 if split == "times" else hidden

    def encoded(y):
        rows = TrainingRows(X, y, **({} if split == "random" else {split: units}))
        return step_class().learn(rows, np.random.default_rng(0)).X.select_dtypes("number").to_numpy()

    y = frame["y"].to_numpy()
    intact, flipped = encoded(y), encoded(np.where(hidden, 1 - y, y))
    assert_array_equal(flipped[watched], intact[watched])
    if split != "times":  # The other rows do see the change.
        assert (flipped[~watched] != intact[~watched]).any()


@pytest.mark.parametrize("column", ["group", "time"])
def test_a_study_hands_its_split_to_the_cross_fitting(column):
    """Each shop is one patient, or one day, so no row may learn anything from its shop."""
    frame = reviews()[["shop", "y"]]
    frame["unit"] = frame["shop"].cat.codes.astype(np.int64)
    assert learn("encoded", frame.drop(columns="unit"))[1].X["shop (count)"].any()
    assert not learn("encoded", frame, split={column: "unit"})[1].X["shop (count)"].any()


def test_random_labels_score_as_chance_on_the_training_rows_encodings_and_on_new_rows(monkeypatch):
    for module in ("score", "targets", "text"):  # Or the steps would rightly leave the encodings out.
        monkeypatch.setattr(f"assay.data.steps.{module}.is_related", lambda *_: True)
    monkeypatch.setattr(sharing, "_entries", type(sharing._entries)())
    inside, outside = [], []
    for seed in range(4):
        frame = reviews(600, seed).assign(y=np.random.default_rng(seed + 100).integers(2, size=600))
        preparation, prepared = learn("ranked", frame.iloc[:300])
        inside.append(
            [roc_auc_score(prepared.y, prepared.X[name]) for name in ("linear score (1)", "shop (mean 1)")]
        )
        outside.append(forest_auc(prepared, preparation.apply(frame.iloc[300:]), frame["y"][300:]))
    assert np.abs(np.mean(inside, axis=0) - 0.5).max() < 0.07
    assert abs(np.mean(outside) - 0.5) < 0.05


def test_candidates_share_the_costly_steps_and_get_what_they_would_have_learned(monkeypatch):
    def score_step(preparation):
        return next(step for step in preparation.steps if isinstance(step, data.AddLinearScore))

    frame = reviews()
    first, (second, shared) = learn("encoded", frame)[0], learn("ranked", frame)
    assert score_step(first) is score_step(second)
    others = [frame.assign(y=1 - frame["y"]), frame.assign(note=frame["note"] + "!"), frame.iloc[::-1]]
    for preparation, _ in [learn("encoded", frame, seed=1), *(learn("encoded", other) for other in others)]:
        assert score_step(preparation) is not score_step(first)
    monkeypatch.setattr(sharing, "_MOST_BYTES", 0)
    sharing._entries.clear()
    assert learn("ranked", frame)[1].X.equals(shared.X)
    assert not sharing._entries


def test_the_sparse_form_has_no_width_on_a_table_without_text_or_many_values():
    def widths(frame):
        rows = as_rows(frame)
        recipe = Recipe({form: steps_for(form, rows.study.prepare) for form in FORMS}, {})
        recipe.survey(rows, 0)
        return recipe.widths

    plain = reviews()[["size", "price", "y"]]
    assert widths(plain)["sparse"] == 0 < widths(reviews())["sparse"]
    assert learn("encoded", plain)[1].X.equals(learn("table", plain)[1].X)


def test_robust_scaling_is_scikit_learns_with_the_tails_drawn_in():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "flag": [3, 3, 3, 5] * 50})
    step = data.Scale("robust").fit(X)
    z = RobustScaler(unit_variance=True).fit_transform(X)[:, 0]
    assert_allclose(step.transform(X)["x"], z / np.sqrt(1 + (z / 4) ** 2), rtol=1e-4)
    assert_allclose(step.transform(pd.DataFrame({"x": [1e300], "flag": [3]})), [[4, 0]])


@pytest.mark.parametrize("method", ["weights", "under", "over"])
def test_the_table_of_balancing_gives_the_share_that_each_class_got(method):
    frame = reviews()[["price", "y"]]
    preparation, prepared = learn("table", frame, prepare={"balance": method})
    share = np.average(prepared.y, weights=prepared.sample_weight)
    counted_as = preparation.steps[-1].describe()[0].frame["Counted as"]
    assert_allclose(counted_as["1"] / counted_as.sum(), share)


def test_whole_numbers_are_codes_only_where_their_neighbours_have_other_targets():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.integers(100, size=(2_000, 3)), columns=["postcode", "age", "noise"])
        y = rng.normal(size=100)[X["postcode"]] + np.sin(X["age"] / 8) + rng.normal(size=2_000)
        assert data.FindCodes().fit(X, y).codes_ == {"postcode (code)": "postcode"}
        assert not data.FindCodes().fit(X, X["age"] * 1.0).codes_
        assert not data.FindCodes().fit(X, rng.random(2_000) < 0.01).codes_
