"""The peer's half of `benchmarks.arena`: `python arena_peer.py TRAIN TEST TARGET TASK PEER`."""

import sys

import pandas as pd

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "root_mean_squared_error"}
PRESETS = {
    "default": {},
    "bagged": {"num_bag_folds": 5},
    "best_quality": {"presets": "best_quality", "time_limit": 300},
}


def autogluon(train, test, target, task, peer):
    from autogluon.tabular import TabularPredictor

    model = TabularPredictor(target, problem_type=task, eval_metric=METRICS[task], verbosity=0)
    model.fit(
        train, num_cpus=1, ag_args_ensemble={"fold_fitting_strategy": "sequential_local"}, **PRESETS[peer]
    )
    if task == "regression":
        return model.predict(test).to_frame("prediction")
    return model.predict_proba(test).add_prefix("probability_")


def catboost(train, test, target, task):
    from catboost import CatBoostClassifier, CatBoostRegressor

    y, words = train.pop(target), train.select_dtypes(exclude="number").columns.tolist()
    train, test = (
        frame.fillna(dict.fromkeys(words, "")).astype(dict.fromkeys(words, str)) for frame in (train, test)
    )
    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    model = kind(cat_features=words, thread_count=1, verbose=0).fit(train, y)
    if task == "regression":
        return pd.DataFrame({"prediction": model.predict(test)})
    return pd.DataFrame(model.predict_proba(test), columns=model.classes_).add_prefix("probability_")


if __name__ == "__main__":
    train_file, test_file, target, task, peer = sys.argv[1:]
    frames = pd.read_csv(train_file), pd.read_csv(test_file).drop(columns=target)
    answers = (
        catboost(*frames, target, task) if peer == "catboost" else autogluon(*frames, target, task, peer)
    )
    answers.to_csv("predictions.csv", index=False)
