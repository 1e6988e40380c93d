"""Nothing that is scored plays a part in what is learned."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from stages import Stages

from assay import codec, tasks
from assay.data.reading import Dataset
from assay.data.rows import Rows

TESTS = "Tests of the coefficients"
SEARCH = {"logistic": {"C": [0.01, 1.0]}}
EVERY_STEP = [
    {
        "indicator": True,
        "outliers": "clip",
        "select": 5,
        "balance": "smote",
        "stable": True,
        "extract": "pca",
    },
    {"impute": "mean", "outliers": "drop", "discretize": "mdl", "balance": "under", "max_levels": 3},
    {"impute": "mode", "outliers": "flag", "scale": "minmax", "balance": "weights", "extract": "lda"},
    {"discretize": "quantile", "balance": "over"},
]


def mixed_table(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_t(3, size=(rows, 4))).add_prefix("x")
    frame["y"] = np.where(frame["x0"] + rng.normal(size=rows) > 0.5, "yes", "no")
    frame["colour"] = rng.choice(["red", "green", "blue", "grey"], rows)
    frame["day"] = pd.to_datetime(rng.integers(18_000, 18_100, rows), unit="D")
    frame.loc[::7, "x1"] = frame.loc[::9, "colour"] = np.nan
    return frame


def spoiled(rows, positions):
    """The same rows, of a table in which every cell at these positions has changed, the target included."""
    frame = rows.data.frame.copy()
    frame.loc[positions, ["x0", "x1", "x2"]] = 1e6
    frame.loc[positions, "x3"] = np.nan
    frame.loc[positions, "day"] = pd.Timestamp("1990-01-01 12:00")
    frame["colour"] = frame["colour"].cat.add_categories("amber")
    frame.loc[positions, "colour"] = "amber"
    frame.loc[positions, "y"] = frame["y"].iloc[0]
    return Rows(Dataset(frame, rows.data.columns, []), rows.study, rows.positions)


def spoil_table(stages, positions):
    """Later stages then read a table in which these rows have changed."""
    frame, table = spoiled(stages.training, positions).data.frame, stages.table
    changed = tasks.Acquired(frame, table.columns, table.rows, table.digest, table.inferred, [], *[None] * 3)
    key = stages.job.store.write(table.reference.key, changed, 0.0)
    stages.done["acquire"] = replace(table.reference, key=key)


def without_coefficient_tests(blocks):
    """Those use every row by design. They come first: their findings, then their section."""
    titles = [getattr(block, "title", None) for block in blocks]
    return blocks[titles.index(TESTS) + 1 :] if TESTS in titles else blocks


def stored(value, folder):
    """The bytes of everything that the value holds."""
    folder.mkdir()
    codec.save(value, folder / "value.json")
    files = {}
    for path in folder.iterdir():
        if path.suffix == ".npz":  # An archive also holds the time of writing.
            with np.load(path) as arrays:
                files |= {name: array.tobytes() for name, array in arrays.items()}
        else:
            files[path.name] = path.read_bytes()
    return files


@pytest.mark.parametrize("prepare", [{}, *EVERY_STEP])
def test_changing_held_out_rows_changes_nothing_learned(prepare, tmp_path):
    def learned(name, positions):
        settings = {"candidates": ["logistic", "naive_bayes", "blend"], "folds": 2, "tune": not prepare}
        stages = Stages(mixed_table(), target="y", prepare=prepare, **settings)
        spoil_table(stages, positions(stages.split))
        trained = [(fit.model, without_coefficient_tests(fit.blocks)) for fit in stages.trained.values()]
        validated = [(each.folds, each.predictions) for each in stages.run(tasks.cross_validate).values()]
        blended = stages.run(tasks.blend)
        everything = [stages.preprocessed.blocks, trained, validated, blended.weights, blended.folds]
        return stored(everything, tmp_path / name)

    intact = learned("intact", lambda split: [])
    assert learned("holdout", lambda split: split.holdout) == intact
    if not prepare:  # The comparison can fail.
        assert learned("training", lambda split: split.training[:3]) != intact


def test_held_out_rows_are_in_no_figure(tmp_path):
    stages = Stages(mixed_table(), target="y")
    intact = stored(stages.explored, tmp_path / "intact")
    stages = Stages(mixed_table(), target="y")
    spoil_table(stages, stages.split.holdout)
    assert stored(stages.explored, tmp_path / "changed") == intact


@pytest.mark.parametrize("prepare", [{}, *EVERY_STEP])
def test_changing_a_folds_scored_rows_changes_nothing_that_the_fold_learns(prepare, tmp_path):
    results = []
    for name in ("intact", "changed"):
        stages = Stages(mixed_table(), target="y", candidates=["logistic"], search=SEARCH, prepare=prepare)
        if name == "changed":
            spoil_table(stages, stages.folds[0][1].positions)
        results.append(stored(stages.run(tasks.cross_validate)["logistic"].models[0], tmp_path / name))
    assert results[0] == results[1]


@pytest.mark.parametrize("prepare", [{"select": 5}, {"select": 20, "extract": "lda", "balance": "over"}])
def test_random_labels_score_as_chance_even_when_features_are_picked_by_the_target(prepare):
    """Picking among 100 noise columns before the folds are cut would score about 0.75."""
    folds, holdouts, doubted = [], [], 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(100, 100))).add_prefix("x").assign(y=["a", "b"] * 50)
        stages = Stages(frame, target="y", candidates=["lda"], prepare=prepare, tune=False, seed=seed)
        folds += [standing.mean("accuracy") for standing in stages.standings if standing.model == "lda"]
        holdouts.append(
            stages.analysis.scoring.score(stages.trained["lda"].model, stages.holdout, ["accuracy"])[
                "accuracy"
            ]
        )
        doubted += "no_better_than_baseline" in stages.verdict_findings
    assert abs(np.mean(folds) - 0.5) < 0.08
    assert abs(np.mean(holdouts) - 0.5) < 0.15
    assert doubted == 4


def test_a_grouped_split_denies_the_reward_for_recognising_the_patient():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 6)
    X = rng.normal(size=(60, 3))[patients] + 0.001 * rng.normal(size=(360, 3))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.array(["ill", "well"])[patients % 2])
    settings = {"target": "y", "candidates": ["cart"], "tune": False}
    settings["models"] = {"cart": {"min_samples_leaf": 1, "ccp_share": 0.0}}
    grouped = Stages(frame.assign(patient=patients), split={"group": "patient"}, **settings)
    assert Stages(frame, **settings).standings[0].mean("accuracy") > 0.85
    assert grouped.standings[0].mean("accuracy") < 0.7
    assert grouped.winner.preparation.features == ["x0", "x1", "x2"]
