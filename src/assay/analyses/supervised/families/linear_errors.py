"""Choose the standard errors that a study's rows call for, and say which were chosen."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.registry import Tested
from assay.blocks import Block, Finding, Section, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, listed, paragraph, say
from assay.models.linear import sandwich
from assay.models.linear.inference import INTERCEPT, coefficient_tests, group_by_source, term_table

_FILE_COLUMNS = ["term", "estimate", "std_error", "p_value", "low", "high", "statistic", "errors"]


class Corrected(NamedTuple):
    table: pd.DataFrame
    """A summary's coefficients. The column `errors` names each one's kind, and is empty without a test."""
    sentence: str = ""
    findings: tuple[Finding, ...] = ()

    @property
    def is_classical(self) -> bool:
        return not self.findings and bool(self.table["errors"].isin(["classical", ""]).all())


def classical(table: pd.DataFrame) -> Corrected:
    return Corrected(table.assign(errors=np.where(table["std_error"].notna(), "classical", "")))


def are_dependent(rows: TrainingRows) -> bool:
    return rows.groups is not None or rows.times is not None


def for_uneven_spread(table: pd.DataFrame, fit: sandwich.Linearised) -> Corrected:
    errors, needed = sandwich.uneven_errors(fit)
    if not needed.any():
        return classical(table)
    df = np.full(len(errors), len(fit.basis) - len(errors))
    robust, result = _retested(table, sandwich.Errors(errors, df), "HC3"), classical(table).table
    places = np.flatnonzero(table["estimate"].notna())[needed]
    result.iloc[places] = robust.iloc[places]
    sentence = say(
        "The residuals' spread is uneven, so these terms have robust (HC3) standard errors: {names}.",
        names=_listed_terms(result.index[places]),
    )
    return Corrected(result, sentence)


def for_groups(table: pd.DataFrame, fit: sandwich.Linearised, groups: np.ndarray) -> Corrected:
    """`groups` has one for each row of the fit."""
    codes, distinct = pd.factorize(groups)
    result = _retested(table, sandwich.clustered_errors(fit, codes), "clustered")
    sentence = say(
        "Rows of one group are not independent, so the standard errors are cluster-robust (CR2), from "
        "{groups}.",
        groups=counted(len(distinct), "group"),
    )
    if not (names := _withheld(table, result)):
        return Corrected(result, sentence)
    message = say(
        "The tests of {names} are withheld: they rest on a single group, or there are fewer than {least} "
        "groups.",
        names=names,
        least=sandwich.LEAST_UNITS,
    )
    remedy = say("More rows of the same groups would not help. Collect more groups.")
    return Corrected(result, sentence, (Finding("tests_withheld", message, remedy, "note"),))


def for_time(
    table: pd.DataFrame, fit: sandwich.Linearised, times: np.ndarray, memories: np.ndarray
) -> Corrected:
    result = _retested(table, sandwich.serial_errors(fit, times, memories), "serial")
    sentence = say(
        "Rows that are close in time are not independent, so the standard errors are robust to "
        "autocorrelation: they compare long stretches of the series."
    )
    if not (names := _withheld(table, result)):
        return Corrected(result, sentence)
    message = say(
        "The tests of {names} are withheld: the series has too few independent stretches for them. Series "
        "that drift, as random walks do, look related even when they are not.",
        names=names,
    )
    remedy = say("Test the changes from one time to the next, or use a longer series.")
    return Corrected(result, sentence, (Finding("tests_withheld", message, remedy, "note"),))


def column_tests(table: pd.DataFrame, rows: TrainingRows) -> tuple[pd.DataFrame, str]:
    """One test for each of the user's columns, and its note. Unlike F and χ², it needs no covariances."""
    slopes = table["p_value"][table.index.get_level_values("term") != INTERCEPT].dropna()
    groups = group_by_source(slopes.index.get_level_values("term").tolist(), rows.sources)
    sizes = [len(places) for places in groups.values()]
    p_values = [min(1.0, len(places) * slopes.iloc[places].min()) for places in groups.values()]
    note = say("Each p-value is the least among the column's terms, times their number (Bonferroni's test).")
    return term_table(list(groups), df=sizes, p_value=p_values), note


def tested(sentences: list[str], blocks: list[Block], table: pd.DataFrame | None = None) -> Tested:
    """The findings, then one section for the rest."""
    findings = [block for block in blocks if isinstance(block, Finding)]
    rest = [block for block in blocks if not isinstance(block, Finding)]
    section = Section(say("Tests of the coefficients"), [Text(paragraph(*filter(None, sentences))), *rest])
    if table is None:
        return Tested([*findings, section], pd.DataFrame(columns=_FILE_COLUMNS))
    flat = table.reset_index()
    return Tested([*findings, section], flat[[*_FILE_COLUMNS, *flat.columns.intersection(["class"])]])


def _retested(table: pd.DataFrame, errors: sandwich.Errors, kind: str) -> pd.DataFrame:
    """`errors` covers the terms that have an estimate. A term that had no test gets none."""
    std_error, df = np.full((2, len(table)), np.nan)
    estimated = table["estimate"].notna().to_numpy()
    std_error[estimated], df[estimated] = errors
    std_error[table["std_error"].isna()] = np.nan
    result = coefficient_tests(table.index, table["estimate"].to_numpy(), std_error, 0.95, df)
    return result.assign(errors=np.where(np.isnan(std_error), "", kind))


def _withheld(before: pd.DataFrame, after: pd.DataFrame) -> str:
    lost = before.index[before["std_error"].notna().to_numpy() & after["std_error"].isna().to_numpy()]
    return _listed_terms(lost) if len(lost) else ""


def _listed_terms(index: pd.Index) -> str:
    terms = index.get_level_values("term").unique()
    return listed([say("(Intercept)") if term == INTERCEPT else term for term in terms])
