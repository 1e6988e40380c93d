"""Whether a run's model becomes the champion, and why, in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from assay.analyses.metrics import shown
from assay.analyses.promotion.contenders import Contender, IncomparableError, compare
from assay.analyses.promotion.paired import PairedTest
from assay.analyses.registry import BASELINE
from assay.analyses.scoring import Scoring
from assay.blocks import Finding
from assay.data.rows import Rows
from assay.language import counted, paragraph, say
from assay.study import Study

LEVEL = 0.05
_NO_GAIN = ("no_better_than_baseline", "no_rules")


class Ruling(NamedTuple):
    promoted: bool
    reason: str


@dataclass(frozen=True)
class Champion:
    run: str
    contender: Contender
    critical: Sequence[str] = ()
    """The codes of its own run's critical findings."""


def flaw(study: Study, winner: str, findings: Sequence[Finding], was_tested: bool) -> str | None:
    """Why a model may not be champion, whatever its rival."""
    if critical := [finding.code for finding in findings if finding.severity == "critical"]:
        return say("The run has the critical finding {code}.", code=critical[0])
    if not was_tested:
        return say("The table is too small to test it.")
    codes = {finding.code for finding in findings}
    # Segments that the user asked for need no gaps between them.
    found_nothing = "no_structure" in codes and study.cluster.n_clusters is None
    if winner == BASELINE or found_nothing or codes.intersection(_NO_GAIN):
        return say("It is not clearly better than the baseline.")
    return None


def refusal(champion_run: str | None, reason: str) -> Ruling:
    if champion_run is None:
        return Ruling(False, paragraph(say("This model is not promoted, so there is no champion."), reason))
    stays = say("This model is not promoted, and the champion (run {run}) stays.", run=champion_run)
    return Ruling(False, paragraph(stays, reason))


def challenge(scoring: Scoring, challenger: Contender, rows: Rows, champion: Champion | None) -> Ruling:
    """For a challenger without a flaw."""
    if champion is None:
        return Ruling(True, say("The study had no champion, so this model becomes it."))
    replaces = say("This model becomes the champion, in place of run {run}.", run=champion.run)
    if champion.critical:
        reason = say("That run has the critical finding {code}.", code=champion.critical[0])
        return Ruling(True, paragraph(replaces, reason))
    try:
        fair, unseen_rows, handicapped = compare(scoring, champion.contender, challenger, rows)
    except IncomparableError as error:
        return Ruling(True, paragraph(replaces, say("That model cannot score this table."), str(error)))
    if fair and fair.p_better <= LEVEL:
        return Ruling(True, paragraph(replaces, _scores(scoring, fair)))
    before, now = champion.contender.saved.past, challenger.saved.past
    if before and now and now.end > before.end and not (fair and fair.p_better >= 1 - LEVEL):
        reason = say("It forecasts from a later time, and is not clearly worse.")
        return Ruling(True, paragraph(replaces, reason, _scores(scoring, fair) if fair else ""))
    if handicapped and handicapped.p_better <= LEVEL and (fair is None or fair.gain > 0):
        reason = say(
            "On {rows:,} rows, its {metric} is {new} against {old}, although the champion may have learned "
            "from them.",
            **_figures(scoring, handicapped),
        )
        return Ruling(True, paragraph(replaces, reason))
    if fair is None:
        reason = say(
            "The rows that neither learned from are too few to compare on: {rows}. Wait for more, or move "
            "the alias in MLflow.",
            rows=counted(unseen_rows, "row"),
        )
        return refusal(champion.run, reason)
    by_chance = say("So small a gain may be chance (p = {p:.2f}).", p=fair.p_better) if fair.gain > 0 else ""
    return refusal(champion.run, paragraph(_scores(scoring, fair), by_chance))


def _scores(scoring: Scoring, test: PairedTest) -> str:
    return say(
        "On {rows:,} rows that neither learned from, its {metric} is {new}, against the champion's {old}.",
        **_figures(scoring, test),
    )


def _figures(scoring: Scoring, test: PairedTest) -> dict[str, object]:
    return {"rows": test.rows, "metric": scoring.metric, "new": shown(test.new), "old": shown(test.old)}
