"""An estimator of the user's own, as a registry entry."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, get_args

import numpy as np

from assay.analyses.registry import BLEND, Algorithm, algorithms_for, find_algorithm
from assay.blocks import Bars, Block, Text
from assay.data.prepared import Form, TrainingRows
from assay.errors import InputError, unknown
from assay.extensions import specs
from assay.language import say
from assay.study import Study

_BARS = 20


def algorithm_in(study: Study, name: str) -> Algorithm:
    """The study's own estimator of this name, or else the registry's."""
    kind, spec = str(study.kind), study.models.get(name, {})
    if not specs.is_spec(spec):
        return find_algorithm(kind, name)
    if kind not in ("classify", "regress"):
        raise InputError(f"models.{name}.class is for classification and regression. Remove it.")
    if name in (*algorithms_for(kind), BLEND) or not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError(
            f"Give your estimator a short name of letters and digits that is not taken, unlike {name!r}."
        )
    takes: Any = spec.get("takes", "scaled")
    if takes not in get_args(Form):
        raise unknown(f"value of models.{name}.takes:", takes, get_args(Form))
    return Algorithm(kind, name, str(spec[specs.CLASS]), partial(_build, spec), takes, explain=_explain)


def _build(spec: Mapping[str, Any]) -> Any:
    estimator = specs.build({name: value for name, value in spec.items() if name != "takes"})
    if missing := [
        name for name in ("fit", "predict", "get_params", "set_params") if not hasattr(estimator, name)
    ]:
        raise InputError(
            f"{spec[specs.CLASS]} has no method {missing[0]}. Give an estimator in scikit-learn's style, "
            "such as a subclass of sklearn.base.BaseEstimator."
        )
    return estimator


def _explain(estimator: Any, rows: TrainingRows) -> list[Block]:
    blocks: list[Block] = [Text(say("Your own estimator: {name}.", name=type(estimator).__name__))]
    importances = np.asarray(getattr(estimator, "feature_importances_", []), np.float64)
    if len(importances) == rows.X.shape[1]:
        top = np.argsort(-importances, kind="stable")[:_BARS]
        labels = rows.X.columns[top].tolist()
        blocks.append(
            Bars(say("The estimator's own importances"), say("Importance"), labels, importances[top])
        )
    return blocks
