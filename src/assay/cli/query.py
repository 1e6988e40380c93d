"""`assay query`: ask a Bayesian network for probabilities."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import JsonOption, WorkspaceOption
from assay.cli.output import print_json, print_line, print_table
from assay.errors import InputError

if TYPE_CHECKING:
    from assay.models.network.estimator import BayesianNetwork


def query(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A network run, NAME@champion or a .bif file.")
    ],
    variables: Annotated[
        list[str], typer.Argument(metavar="VARIABLE...", help="Several are answered jointly.")
    ],
    given: Annotated[
        list[str] | None,
        typer.Option("--given", metavar="VAR=STATE", help="Evidence. A number finds its interval."),
    ] = None,
    samples: Annotated[
        int | None,
        typer.Option(metavar="N", help="Estimate from this many samples, in place of the exact answer."),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask a Bayesian network for probabilities."""
    from assay.models.network.inference import ApproximationWarning

    network = _open(model, workspace)
    evidence = _evidence(given or [], network.states_)
    # The last line of the answer says when it was sampled.
    with warnings.catch_warnings(action="ignore", category=ApproximationWarning):
        if samples is None:
            answer = network.query(variables, evidence)
        else:
            answer = network.query(variables, evidence, method="sampling", n_samples=samples)
    lines = [
        (states if len(variables) > 1 else (states,), probability) for states, probability in answer.items()
    ]
    facts = answer.attrs
    if as_json:
        probabilities = [
            {"states": dict(zip(variables, states, strict=True)), "probability": probability}
            for states, probability in lines
        ]
        print_json({"variables": variables, **facts, "probabilities": probabilities})
        return
    condition = ", ".join(f"{name}={state}" for name, state in facts["given"].items())
    print_line(f"P({', '.join(variables)}{' | ' if condition else ''}{condition})\n", "bold")
    print_table([*variables, "probability"], [(*map(str, states), share) for states, share in lines])
    if condition:
        print_line(f"\nThe evidence itself has probability {facts['evidence_probability']:.4g}.", "dim")
    if facts["method"] == "sampling":
        reason = "The network is too wide for an exact answer. " * (samples is None)
        worth = facts["effective_samples"]
        print_line(
            f"{reason}Estimated from weighted samples worth {worth:,.0f} plain ones, so each figure is "
            f"within about {worth**-0.5:.2g}. A larger --samples narrows that.",
            "yellow",
        )


def _open(model: str, workspace: Path | None) -> "BayesianNetwork":
    from assay.models.network.estimator import BayesianNetwork

    if model.lower().endswith(".bif") or Path(model).is_file():
        return BayesianNetwork.read_bif(model)
    from assay.predictor import load_predictor
    from assay.workspace.home import Workspace

    estimator = load_predictor(Workspace.at(workspace), model).estimator
    if not isinstance(estimator, BayesianNetwork):
        raise InputError(
            f"The model of {model} is no network. Make one with `assay run FILE --kind network`."
        )
    return estimator


def _evidence(assignments: list[str], variables: Collection[str]) -> dict[str, str]:
    """Both a name and a state may hold an equals sign, so the longest name that fits is taken.

    >>> _evidence(["CO2=>=7.5", "a=b=c"], ["CO2", "a=b"])
    {'CO2': '>=7.5', 'a=b': 'c'}
    """
    evidence: dict[str, str] = {}
    for assignment in assignments:
        if "=" not in assignment:
            raise InputError(f"--given takes VAR=STATE, such as smoke=yes, and not {assignment!r}.")
        fitting = (name for name in variables if assignment.startswith(f"{name}="))
        name = max(fitting, key=len, default=assignment.partition("=")[0])
        name, state = name.strip(), assignment[len(name) + 1 :].strip()
        if evidence.setdefault(name, state) != state:
            raise InputError(f"{name!r} is given as both {evidence[name]!r} and {state!r}. Keep one.")
    return evidence
