"""What can be asked of a network, however it was obtained."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.special import xlogy
from sklearn.exceptions import NotFittedError

from assay.errors import InputError, quoted, unknown
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, generator
from assay.models.network import bif
from assay.models.network.coding import code_rows, find_interval, find_states
from assay.models.network.inference import ApproximationWarning, exact_answer, infer_rows, sampled_answer
from assay.models.network.sampling import draw_forwards
from assay.models.network.tables import CODE, LARGEST_TABLE, MISSING, NetworkTables

QUERY_METHODS = ("auto", "exact", "sampling")
_NEARLY_IMPOSSIBLE = 1e-30


class FittedNetwork(Estimator):
    """The methods of `BayesianNetwork` that need no training rows."""

    random_state: int | None
    network_: NetworkTables
    hidden_: list[str]
    counts_: np.ndarray | None

    @classmethod
    def read_bif(cls, path: str | Path) -> Self:
        """Open a network. Fitting it afterwards keeps its arcs and learns new tables."""
        model = cls()
        model.network_, model.hidden_, model.counts_ = bif.read_bif(path), [], None
        return model.set_params(structure=model.arcs_)

    def write_bif(self, path: str | Path) -> None:
        Path(path).write_text(self.to_bif(), encoding="ascii", newline="\n")

    def to_bif(self) -> str:
        return bif.format_bif(self._network)

    @property
    def arcs_(self) -> list[tuple[str, str]]:
        """(parent, child) pairs, in the order of the children."""
        names, parents = self._network.names, self._network.layout.parents
        return [(names[parent], name) for name, own in zip(names, parents, strict=True) for parent in own]

    @property
    def states_(self) -> dict[str, list[Any]]:
        return {name: list(own) for name, own in zip(self._network.names, self._network.states, strict=True)}

    @property
    def n_parameters_(self) -> int:
        """The free parameters: one fewer than the states, for each combination of parents."""
        layout = self._network.layout
        return int((np.diff(layout.starts) // layout.sizes * (layout.sizes - 1)).sum())

    def table(self, variable: str) -> pd.DataFrame:
        """P(variable | parents), with a row for each combination of the parents' states."""
        node, layout = self._node(variable), self._network.layout
        rows = layout.table(self._network.values, node).reshape(-1, layout.sizes[node])
        index = self._index(layout.parents[node]) if layout.parents[node] else None
        return pd.DataFrame(rows, index, self._index([node]), copy=True)

    def arc_strengths(self) -> pd.DataFrame:
        """I(parent; child | the child's other parents) in bits, strongest first.

        It is the log-likelihood per training row that removing the arc would cost. For a network that was
        read from a file, it is taken under the network's own distribution.
        """
        layout, bits = self._network.layout, []
        for node, parents in enumerate(layout.parents):
            if parents:
                joint = self._family_shares(node)
                entropy = _conditional_entropy(joint)
                bits += [_conditional_entropy(joint.sum(axis)) - entropy for axis in range(len(parents))]
        arcs = pd.DataFrame(self.arcs_, columns=["parent", "child"]).assign(bits=np.maximum(bits, 0))
        return arcs.sort_values("bits", ascending=False, kind="stable", ignore_index=True)

    def query(
        self,
        variables: str | Sequence[str],
        given: Mapping[str, Any] | None = None,
        *,
        method: str = "auto",
        n_samples: int = 100_000,
    ) -> pd.Series:
        """P(variables | given), by state; for several variables, their joint distribution.

        "auto" is exact unless the network is too wide, when it samples and warns. The result's `attrs` hold
        the states `given`, the `evidence_probability`, the `method` and any `effective_samples`.
        """
        network = self._network
        check_choice("query method", method, QUERY_METHODS)
        asked = [self._node(name) for name in (variables if is_list_like(variables) else [variables])]
        if not asked or len(set(asked)) < len(asked):
            raise InputError("Name at least one variable to ask about, and each only once.")
        if math.prod(len(network.states[node]) for node in asked) > LARGEST_TABLE:
            raise InputError("These variables have too many combinations of states. Ask about fewer at once.")
        evidence = self._evidence({} if given is None else given)
        answer = None if method == "sampling" else exact_answer(network, asked, evidence)
        if answer is None:
            wide = "The network is too wide to answer this exactly."
            if method == "exact":
                raise InputError(f"{wide} Use method='sampling', or give more evidence.")
            rng = generator(self.random_state)
            answer = sampled_answer(network, asked, evidence, check_count("n_samples", n_samples), rng)
            if method == "auto":
                message = f"{wide} The answer is estimated from {n_samples:,} weighted samples."
                warnings.warn(message, ApproximationWarning, stacklevel=2)
        if answer.log_evidence == -np.inf:
            raise self._impossible(evidence)
        result = pd.Series(answer.probabilities, self._index(asked), name="probability", copy=False)
        result.attrs = {
            "given": {network.names[node]: network.states[node][state] for node, state in evidence.items()},
            "evidence_probability": math.exp(answer.log_evidence),
            "method": "exact",
        }
        if answer.effective_samples is not None:
            result.attrs |= {"method": "sampling", "effective_samples": answer.effective_samples}
        return result

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> pd.DataFrame:
        """Draw independent rows, as categorical columns. Without a seed here, the estimator's is used."""
        network = self._network
        rng = generator(self.random_state if random_state is None else random_state)
        empty = np.full((check_count("n_samples", n_samples), len(network.names)), MISSING, CODE, order="F")
        return self._frame(draw_forwards(network.layout, network.values, empty, rng)[0])

    def score_samples(self, X: Any) -> np.ndarray:
        """The natural log of the probability of each row's known cells."""
        codes = code_rows(X, self._network, self.hidden_)
        return infer_rows(self._network, codes, False, self.random_state).log_likelihood

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of a row."""
        return float(self.score_samples(X).mean())

    def predict(self, X: Any, column: str | None = None) -> Any:
        """Fill each missing cell with its most probable state given the row's known cells.

        With `column`, predict that variable in every row from the others, and return it alone.
        """
        codes, marginals = self._posteriors(X, column)
        for node, posteriors in enumerate(marginals):
            codes[codes[:, node] < 0, node] = posteriors.argmax(axis=1)
        filled = self._frame(codes, getattr(X, "index", None))
        return filled if column is None else filled[str(column)]

    def predict_proba(self, X: Any, column: str | None = None) -> pd.DataFrame:
        """The probabilities behind `predict`, by (variable, state); with `column`, by state."""
        codes, marginals = self._posteriors(X, column)
        tables = {}
        for node in range(len(marginals)) if column is None else [self._node(column)]:
            shares = (codes[:, [node]] == np.arange(marginals[node].shape[1])).astype(float)
            shares[codes[:, node] < 0] = marginals[node]
            index = X.index if isinstance(X, pd.DataFrame) else None
            tables[self._network.names[node]] = pd.DataFrame(shares, index, self._index([node]))
        return (
            pd.concat(tables, axis=1, names=["variable", "state"]) if column is None else tables[str(column)]
        )

    @property
    def _network(self) -> NetworkTables:
        try:
            return self.network_
        except AttributeError:
            raise NotFittedError(
                "This network has no tables yet. Call fit, or open one with read_bif."
            ) from None

    def _node(self, name: object) -> int:
        names = self._network.names
        if str(name) not in names:
            raise unknown("variable", name, names)
        return names.index(str(name))

    def _evidence(self, given: Mapping[str, Any]) -> dict[int, int]:
        if not isinstance(given, Mapping | pd.Series):
            raise InputError("Give the evidence as a mapping, such as given={'smoke': 'yes'}.")
        evidence = {}
        for name, state in given.items():
            node = self._node(name)
            states = self._network.states[node]
            [place] = find_states([state], states)
            evidence[node] = find_interval(state, states) if place == MISSING else place
            if evidence[node] == MISSING:
                raise InputError(f"Unknown state {state!r} of {name!r}. Choose from {quoted(states, 20)}.")
        return evidence

    def _impossible(self, evidence: dict[int, int]) -> InputError:
        """Name a part of the evidence that is impossible by itself, and from which nothing can be dropped."""
        network = self._network
        for node in list(evidence):
            rest = {other: state for other, state in evidence.items() if other != node}
            answer = exact_answer(network, [node], rest)
            if answer is not None and answer.log_evidence == -np.inf:
                evidence = rest
        parts = [f"{network.names[node]}={network.states[node][state]}" for node, state in evidence.items()]
        return InputError(
            f"The evidence is impossible: this network gives {' with '.join(parts)} a probability of zero. "
            "Change that evidence, or leave some of it out."
        )

    def _posteriors(self, X: Any, column: str | None) -> tuple[np.ndarray, list[np.ndarray]]:
        network = self._network
        ignored = self.hidden_ if column is None else [*self.hidden_, network.names[self._node(column)]]
        codes = code_rows(X, network, ignored)
        # A row that the network holds impossible still gets the states that contradict it least.
        lenient = network._replace(values=np.maximum(network.values, _NEARLY_IMPOSSIBLE))
        return codes, infer_rows(lenient, codes, True, self.random_state).marginals

    def _family_shares(self, node: int) -> np.ndarray:
        network = self._network
        if self.counts_ is not None:
            counts = network.layout.table(self.counts_, node)
            return counts / counts.sum()
        members = [*network.layout.parents[node], node]
        shares = self.query([network.names[member] for member in members])
        return shares.to_numpy().reshape(network.layout.sizes[members])

    def _index(self, nodes: Sequence[int]) -> pd.Index:
        network = self._network
        levels = [pd.Index(network.states[node], object, name=network.names[node]) for node in nodes]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)

    def _frame(self, codes: np.ndarray, index: Any = None) -> pd.DataFrame:
        columns = {
            name: pd.Categorical.from_codes(column, states, validate=False)
            for name, states, column in zip(self._network.names, self._network.states, codes.T, strict=True)
        }
        return pd.DataFrame(columns, index if isinstance(index, pd.Index) else None, copy=False)


def _conditional_entropy(joint: np.ndarray) -> float:
    """H(the last axis | the others), in bits."""
    given = joint.sum(axis=-1)
    return float(xlogy(given, given).sum() - xlogy(joint, joint).sum()) / math.log(2)
