"""What is reused equals what would be computed afresh, whichever setting changes."""

import numpy as np
import pandas as pd
import pytest
from product import customers
from stages import Stages

from assay import codec, tasks
from assay.study import Study, build_study
from assay.study.section import Section
from assay.tasks.graph import STAGES, Task
from assay.tasks.job import Job, Rerun

CLASSIFY = {"target": "churn", "candidates": ["naive_bayes", "logistic", "blend"], "folds": 2, "tune": False}
REGRESS = {"target": "age", "candidates": ["ridge"], "folds": 2, "tune": False}
CLUSTER = {"kind": "cluster", "candidates": ["kmeans"], "folds": 2}
REDUCE, NETWORK = {"kind": "reduce", "folds": 2}, {"kind": "network", "folds": 2, "tune": False}
RULES = {"kind": "rules", "folds": 2}
CHANGES = {
    "name": (CLASSIFY, "other"),
    "target": (CLASSIFY, "plan"),
    "kind": (REGRESS | {"candidates": ["baseline"]}, "reduce"),
    "candidates": (CLASSIFY, ["naive_bayes"]),
    "models.logistic.C": (CLASSIFY, 0.001),
    "search.ridge.alpha": (REGRESS | {"tune": True}, [50.0, 500.0]),
    "sample.logistic": (CLASSIFY, 30),
    "metric": (CLASSIFY, "f1"),
    "loss.yes.no": (CLASSIFY, 5),
    "seed": (CLASSIFY, 1),
    "folds": (CLASSIFY, 3),
    "tune": (REGRESS, True),
    "effort": (REGRESS, "quick"),
    "refit": (CLASSIFY, False),
    "interval": (REGRESS, 0.6),
    "language": (CLASSIFY, "zh"),
    "read.missing": (CLASSIFY, ["plus"]),
    "columns.spend.role": (CLASSIFY, "text"),
    "split.holdout": (CLASSIFY, 0.4),
    "prepare.balance": (CLASSIFY, "weights"),
    "layout.window": (REGRESS, 2),
    "decide.recall": (CLASSIFY, 0.95),
    "rules.min_confidence": (RULES, 0.7),
    "cluster.n_clusters": (CLUSTER, 3),
    "reduce.components": (REDUCE, 1),
    "network.required": (NETWORK, ["spend -> plan"]),
}
NO_RESULT_DEPENDS_ON = {"format", "notify", "dask", "score", "source", "code"}


def results(stages):
    evaluated = stages.evaluation
    folds = [(standing.model, standing.folds) for standing in stages.standings]
    return codec.checksum([folds, evaluated.holdout, evaluated.saved, evaluated.blocks, stages.explored])


def test_every_setting_is_tried():
    assert {key.partition(".")[0] for key in CHANGES} | NO_RESULT_DEPENDS_ON >= set(Study.model_fields)


@pytest.mark.parametrize("key", CHANGES)
def test_reused_equals_fresh(key, tmp_path):
    (settings, value), frame = CHANGES[key], customers(100)
    before = results(Stages(frame, tmp_path, **settings))
    changed = settings | {key: value}
    reused = results(Stages(frame, tmp_path, **changed))
    assert reused == results(Stages(frame, **changed))
    assert reused != before or key == "effort", "The change must matter, or the test could not fail."


def test_naming_every_clustering_method_is_not_taken_for_the_default(tmp_path):
    cloud = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    default = Stages(cloud, tmp_path, kind="cluster", folds=2)
    named = {"kind": "cluster", "folds": 2, "candidates": default.job.candidates}
    results(default)
    assert results(Stages(cloud, tmp_path, **named)) == results(Stages(cloud, **named))


def test_a_stage_cannot_read_a_setting_that_is_not_in_its_key():
    study = build_study(None, {"models.cart.max_depth": 2, "models.svm.C": 3})
    for stage in STAGES.values():
        visible = stage.visible_settings(study, None)
        keyed = visible.model_dump()
        for name in Study.model_fields:
            if name not in keyed:
                with pytest.raises(LookupError, match=name):
                    getattr(visible, name)
            elif isinstance(section := getattr(visible, name), Section):
                for inner in type(section).model_fields.keys() - keyed[name].keys():
                    with pytest.raises(LookupError, match=inner):
                        getattr(section, inner)
    assert tasks.train.visible_settings(study, "cart").models == {"cart": {"max_depth": 2}}


def test_a_forced_rerun_stores_what_it_computed_and_leaves_the_old_run_alone(monkeypatch):
    stages = Stages(customers(100), **REGRESS)
    old = stages.trained["ridge"]
    rerun = Rerun(stages.study, stages.done, "train:ridge")
    job = Job(stages.job.workspace, stages.study, rerun, stages.job.candidates)
    assert job.produce(Task("train", "ridge"), stages.done).key == old.reference.key

    estimator = type(old.model.estimator)
    fit = estimator.fit
    monkeypatch.setattr(estimator, "fit", lambda self, X, y: fit(self, X, 2 * y))
    new = job.store.open(job.produce(Task("train", "ridge"), stages.done), tasks.Fitted)
    again = job.store.open(old.reference, tasks.Fitted)
    assert new.model.estimator.coef_ == pytest.approx(2 * again.model.estimator.coef_)
