"""Wrong and missed promotions over 60 simulated nights: `python -m benchmarks.nights [SEEDS]`.

Each night the table grows and some rows are edited. The relation drifts, and flips on night 30. Some
nights are bad. The real stages run without Prefect or MLflow, and a fresh sample says which model is better.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from assay import tasks
from assay.analyses.promotion.contenders import Contender, models_to_compare
from assay.analyses.promotion.decision import Champion
from assay.services.secrets import set_aside
from assay.study import build_study
from assay.tasks.job import Job
from assay.tasks.promote import History
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs

TABLES = ("ids", "no ids", "categories", "groups")
MODELS = [
    {"models": ["logistic"]},
    {"models": ["logistic"], "prepare.select": 1},
    {"models": ["naive_bayes"]},
    {"models": ["forest"], "models.forest.n_estimators": 10, "models.forest.min_samples_leaf": 3},
]
FAULTS = {
    "labels shifted by a row": lambda table, rng: table.assign(churn=np.roll(table["churn"], 1)),
    "a column gives the target away": lambda table, rng: table.assign(closed=table["churn"] == "yes"),
    "most leavers are missing": lambda table, rng: table.assign(
        churn=table["churn"].mask(rng.random(len(table)) < 0.7, "no")
    ),
}
WORSE, BETTER = 0.01, 0.03
"""As shares of the champion's log loss: what makes a promotion wrong, and its absence a miss."""
NO_HISTORY = History(None, (None, None), ("", ""), {}, None)


def night(frame, workspace, history=NO_HISTORY, **settings):
    """Run a study's stages. Return its promotion, and the history that its model would leave as champion."""
    done = {}

    def output_of(stage):
        for task in job.graph.of_stage(stage):
            for needed in job.graph.inputs(task):
                if needed.name not in done:
                    output_of(needed.stage)
            if task.name not in done:
                done[task.name] = job.produce(task, done)
        return Outputs(job.store, done).find(stage.gives)

    with set_aside(build_study(None, {"name": "nightly", "tune": False} | settings), frame) as study:
        job = Job(Workspace.at(workspace).create(), study)
        table = output_of(tasks.acquire)
    job = job.for_table(table)
    inputs = [output_of(stage) for stage in (tasks.split, tasks.visualize, tasks.evaluate)]
    visible = tasks.promote.visible_settings(job.study, None)
    promotion, evaluated = tasks.promote.function(visible, table, *inputs, history), inputs[-1]
    models = models_to_compare(evaluated.saved, evaluated.fold_models, evaluated.tested)
    champion = Champion("earlier", Contender(evaluated.saved, models, promotion.learned))
    return promotion, replace(history, champion=champion, champion_target=(study.target, promotion.target))


def customers(rows, rng, first=0):
    """Each household has five customers, a habit that no column shows, and an income that gives it away."""
    households = np.arange(rows) // 5
    frame = pd.DataFrame({"customer_id": [f"C{first + row}" for row in range(rows)]})
    frame["household"] = [f"H{first + number}" for number in households]
    frame["income"], frame["habit"] = rng.normal(size=(2, rows))[:, households].round(4)
    frame["age"], frame["spend"] = rng.normal(size=(2, rows)).round(4)
    frame["tenure"] = rng.integers(0, 60, rows)
    frame["luck"] = rng.logistic(size=rows)
    return frame


def exported(people, kind, progress):
    """The table of a night. `progress` runs from 0 to 1."""
    weight = 1.5 * np.cos(2 * np.pi * progress) * (1 if progress < 0.5 else -1)
    odds = 1.5 * people["age"] + weight * people["spend"] + people["habit"] * (kind == "groups")
    table = people[["income", "age", "spend", "tenure"]]
    if kind == "categories":
        table = (table[["income", "age", "spend"]].round().clip(-1, 1) + 1).map(
            lambda level: "abc"[int(level)]
        )
    keys = {"ids": ["customer_id"], "groups": ["household"]}.get(kind, [])
    return table.join(people[keys]).assign(churn=np.where(people["luck"] < odds - 0.5, "yes", "no"))


def true_loss(history, fresh):
    model = history.champion.contender.saved.model
    given = model.estimate(fresh.astype(dict.fromkeys(fresh.select_dtypes("str"), "category")))
    return -np.log(np.where(fresh["churn"] == "yes", given[:, 1], given[:, 0]).clip(1e-15)).mean()


def simulate(kind, seed, nights=60, folds=5):
    """Count the nights by what happened."""
    rng, counts, history = np.random.default_rng(seed), Counter(), NO_HISTORY
    people, strangers = customers(1000, rng), customers(20_000, rng)
    settings = {"target": "churn", "folds": folds, "split.group": "household" if kind == "groups" else None}
    with tempfile.TemporaryDirectory() as workspace:
        for number in range(nights):
            people = pd.concat([people, customers(40, rng, len(people))], ignore_index=True)
            people["tenure"] += rng.random(len(people)) < 0.3
            table, fresh = (exported(each, kind, number / nights) for each in (people, strangers))
            is_bad = number % 5 == 4
            if is_bad:
                table = list(FAULTS.values())[number // 5 % len(FAULTS)](table, rng)
            promotion, after = night(
                table, workspace, history, **settings | MODELS[rng.integers(len(MODELS))]
            )
            if is_bad:
                counts.update({"bad nights": 1, "promoted on a bad night": int(promotion.promoted)})
            elif history.champion:
                gain = 1 - true_loss(after, fresh) / true_loss(history, fresh)
                counts.update({"promoted": int(promotion.promoted), "worse": int(gain < -WORSE)})
                counts.update(
                    {"wrong": int(promotion.promoted and gain < -WORSE), "better": int(gain > BETTER)}
                )
                counts["missed"] += int(not promotion.promoted and gain > BETTER)
            history = after if promotion.promoted else history
    return counts


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 1)
    lines = {kind: pd.DataFrame([simulate(kind, seed) for seed in seeds]).sum() for kind in TABLES}
    print(pd.DataFrame(lines).to_string())
