"""A learned network in a report: its graph, the strength of its arcs, and its tables."""

import numpy as np
import pandas as pd

from assay.blocks import Block, Finding, Graph, Line, Lines, Section, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, listed, paragraph, say
from assay.models.network.estimator import BayesianNetwork

MOST_DRAWN_ARCS = 60
MOST_DRAWN_VARIABLES = 40
MOST_LISTED_ARCS = 300
MOST_TABLES = 40
MOST_TABLE_ROWS = 30
MOST_TABLE_STATES = 12


def explain_network(model: BayesianNetwork, rows: TrainingRows) -> list[Block]:
    arcs = model.arc_strengths()
    size = say(
        "The network has {variables}, {arcs} and {parameters}.",
        variables=counted(len(model.states_), "variable"),
        arcs=counted(len(arcs), "arc"),
        parameters=counted(model.n_parameters_, "free parameter"),
    )
    return [Text(size), *_graph(model, arcs), *_estimation(model), _tables(model, arcs)]


def _graph(model: BayesianNetwork, arcs: pd.DataFrame) -> list[Block]:
    if arcs.empty:
        return [Text(say("With no arcs, every variable is taken to be independent of the others."))]
    drawn: list[tuple[str, str, float]] = []
    nodes: set[str] = set()
    for parent, child, bits in arcs.itertuples(index=False):
        if len(drawn) == MOST_DRAWN_ARCS or len(nodes | {parent, child}) > MOST_DRAWN_VARIABLES:
            break
        drawn.append((parent, child, bits))
        nodes |= {parent, child}
    notes = [
        say(
            "Thicker arcs are stronger. An arc shows dependence, not cause: the rows alone often fit "
            "as well with it reversed."
        )
    ]
    if len(drawn) < len(arcs):
        notes.append(say("Only the {count:,} strongest arcs are drawn.", count=len(drawn)))
    joined = {*arcs["parent"], *arcs["child"]}
    if alone := [name for name in model.states_ if name not in joined]:
        notes.append(say("Joined to nothing, and not drawn: {names}.", names=listed(alone, 10)))
    strength = say(
        "Strength is the mutual information of parent and child given the child's other parents: "
        "what the parent adds to knowing the child. One bit settles a fair coin."
    )
    in_order = [name for name in model.states_ if name in nodes]
    return [
        Graph(say("The network"), in_order, drawn, note=paragraph(*notes)),
        arc_table(say("Arcs, strongest first"), arcs, strength),
    ]


def arc_table(title: str, arcs: pd.DataFrame, note: str) -> Table:
    headers = {
        "parent": say("Parent"),
        "child": say("Child"),
        "bits": say("Strength (bits)"),
        "support": say("Bootstrap support"),
        "same_direction": say("Same direction"),
    }
    return Table(title, arcs.head(MOST_LISTED_ARCS).rename(columns=headers), note, searchable=len(arcs) > 15)


def _estimation(model: BayesianNetwork) -> list[Block]:
    if model.method_ == "counting":
        return []
    if model.method_ == "gibbs":
        text = say("Missing cells were drawn by Gibbs sampling, and the tables come from the mean counts.")
        if model.incomplete == "gibbs":
            return [Text(text)]
        message = say("The network is too wide for exact EM on these rows, so Gibbs sampling took its place.")
        remedy = say("Lower max_parents for a narrower network, or raise n_sweeps for steadier tables.")
        return [Text(text), Finding("em_too_wide", message, remedy, "note")]
    trace = np.array(model.objective_trace_)
    blocks: list[Block] = [
        Lines(
            say("EM on the rows with missing cells"),
            say("Iteration"),
            say("Log-likelihood and log-prior per row"),
            [Line(say("Training rows"), np.arange(1, len(trace) + 1), trace)],
            note=say(
                "Each step shares a missing cell among its states, then estimates the tables again. This "
                "assumes that whether a cell is missing does not depend on its own value."
            ),
        )
    ]
    if not model.converged_:
        message = say("EM was still improving after {count:,} iterations.", count=len(trace))
        blocks.append(Finding("not_converged", message, say("Raise max_iter.")))
    return blocks


def _tables(model: BayesianNetwork, arcs: pd.DataFrame) -> Section:
    names = list(model.states_)
    shown = set(list(dict.fromkeys([*arcs[["parent", "child"]].to_numpy().ravel(), *names]))[:MOST_TABLES])
    blocks: list[Block] = [
        _table(model, node) for node in model.network_.layout.order if names[node] in shown
    ]
    if len(shown) < len(names):
        text = say("These are the tables of the {count:,} most strongly joined variables.", count=len(shown))
        blocks.insert(0, Text(text))
    return Section(say("Probability tables"), blocks, collapsed=len(names) > 8)


def _table(model: BayesianNetwork, node: int) -> Table:
    """The parents' states, the probabilities, and the training rows behind each line."""
    network = model.network_
    name, parents = network.names[node], [network.names[parent] for parent in network.layout.parents[node]]
    full = model.table(name)
    assert model.counts_ is not None  # Only a network that was read from a file has none.
    counts = network.layout.table(model.counts_, node).reshape(full.shape)
    rows = _heaviest(counts.sum(axis=1), MOST_TABLE_ROWS)
    states = _heaviest(counts.sum(axis=0), MOST_TABLE_STATES)
    part = full.iloc[rows, states]
    columns = {parent: part.index.get_level_values(place).map(str) for place, parent in enumerate(parents)}
    columns |= {f"P({state})": part.iloc[:, place].to_numpy() for place, state in enumerate(part.columns)}
    columns[say("Training rows")] = counts.sum(axis=1)[rows].round().astype(int)
    note = say("Only the commonest states and combinations are shown.") if part.shape != full.shape else ""
    title = f"P({name} | {', '.join(parents)})" if parents else f"P({name})"
    return Table(title, pd.DataFrame(columns), note)


def _heaviest(weights: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-weights, kind="stable")[:count])
