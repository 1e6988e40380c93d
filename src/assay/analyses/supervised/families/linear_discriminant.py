"""Discriminant analysis in a study, as a classifier and as a reduction."""

import pandas as pd

from assay.analyses.reduce.figures import biplot, loadings
from assay.analyses.registry import Plan, Shape
from assay.analyses.supervised.families.linear_budget import gram_rows
from assay.blocks import Block, Finding, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, say
from assay.models.linear.discriminant import LinearDiscriminantAnalysis


def plan_discriminant(shape: Shape) -> Plan:
    crowded = 5 * shape.columns > shape.rows
    search = [{"shrinkage": share} for share in ((0.2, 0.02, 0.5, 0.9) if crowded else (0.0, 0.02, 0.2))]
    return Plan(search[0] if crowded else {}, search, gram_rows(shape))


def explain_discriminant(model: LinearDiscriminantAnalysis, rows: TrainingRows) -> list[Block]:
    text = say(
        "Each discriminant is the weighted sum of the columns that sets the class means furthest apart, "
        "relative to the spread within classes. Of that separation, the first holds {share:.1%}.",
        share=model.explained_variance_ratio_[0],
    )
    names = pd.Index(model.get_feature_names_out(), name=say("Discriminant"))
    table = pd.DataFrame(
        {
            say("Share of the separation"): model.explained_variance_ratio_,
            say("Spread between over within classes"): model.singular_values_,
        },
        names,
    )
    blocks = [
        Text(text),
        Table(say("Discriminants"), table),
        *loadings(model, rows),
        *biplot(model, rows),
    ]
    if model.exact_directions_:
        message = say(
            "In discriminant analysis, the classes differ along {count} in which no class varies, and "
            "these decide the prediction.",
            count=counted(model.exact_directions_, "direction"),
        )
        remedy = say("Check that no column gives the target away. With few rows, set shrinkage.")
        blocks.insert(0, Finding("singular_scatter", message, remedy, "note"))
    return blocks
