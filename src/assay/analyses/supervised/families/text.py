"""The linear model on n-grams and categories in a study."""

import numpy as np

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.blocks import Bars, Block, Text
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.text.linear import TextClassifier, TextRegressor
from assay.models.text.ngrams import phrase_names
from assay.models.text.values import distinct_values

_SHOWN_PHRASES = 20
_SHOWN_COLUMNS = 4


def _plan(shape: Shape) -> Plan:
    # Clean labels of text want almost no penalty, and noisy ones a strong one.
    alphas = (0.3, 0.02, 3.0, 30.0) if shape.classes else (1.0, 0.3, 5.0, 30.0)
    skip = None if shape.columns else say("The table has no free text and no category of many values.")
    return Plan({"alpha": alphas[0]}, [{"alpha": alpha} for alpha in alphas], max_rows=500_000, skip=skip)


def _explain(model: TextClassifier | TextRegressor, rows: TrainingRows) -> list[Block]:
    text = say(
        "A linear model of {count:,} features: words, runs of characters, categories and their pairs, and "
        "a broken line for each number.",
        count=len(model.coef_) - 1,
    )
    blocks: list[Block] = [Text(text)]
    classes = getattr(model, "classes_", [])
    for place, (keys, coef) in list(model.phrase_coefficients().items())[:_SHOWN_COLUMNS]:
        strength = np.abs(coef[:, 0]) if coef.shape[1] == 1 else coef.max(axis=1)
        best = np.argsort(-strength, kind="stable")[:_SHOWN_PHRASES]
        if not len(best):
            continue
        names = phrase_names(keys[best].tolist(), distinct_values(rows.X.iloc[:, place])[1])
        labels, weights = [names[key] for key in keys[best].tolist()], coef[best, 0]
        towards = str(classes[-1]) if len(classes) else rows.target
        axis = say("Weight towards {target}", target=towards)
        if len(classes) > 2:
            favoured = np.asarray(classes)[coef[best].argmax(axis=1)]
            labels = [f"{label} → {name}" for label, name in zip(labels, favoured, strict=True)]
            weights, axis = strength[best], say("Weight towards the class named")
        title = say("The words of {column} that weigh most", column=rows.X.columns[place])
        blocks.append(Bars(title, axis, labels, weights))
    return blocks


ALGORITHMS = (
    Algorithm("classify", "linear_text", "Linear model on text", TextClassifier, "sparse", _plan, _explain),
    Algorithm("regress", "linear_text", "Linear model on text", TextRegressor, "sparse", _plan, _explain),
)
