"""A stage sees few of the settings, so its remedies are checked against the whole study here."""

from dataclasses import replace

from assay.blocks import Finding
from assay.language import say
from assay.study import Study


def suited_to(study: Study, finding: Finding) -> Finding:
    """With a remedy that advises no setting that is already set."""
    return replace(finding, remedy=_other_remedy(study, finding) or finding.remedy)


def _other_remedy(study: Study, finding: Finding) -> str | None:
    if "prepare.outliers" in finding.remedy and study.prepare.outliers != "keep":
        return say("Correct them if they are errors. The preparation already deals with outliers.")
    if finding.code == "duplicate_rows" and study.split.group:
        return say("Remove the copies.")
    if finding.code == "imbalance" and (study.decide.sets_threshold or study.loss):
        return say("Judge it by precision and recall.")
    return None
