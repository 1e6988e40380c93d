"""Bayesian networks against pgmpy and pyAgrum. pgmpy sits out the rows that would take it minutes."""

import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pyagrum
from tests.shared_data import shared_path, shared_table

from assay.models import BayesianNetwork, InformationNetwork
from benchmarks.harness import Case
from benchmarks.peers import is_installed


def _peers(pyagrum_peer, pgmpy_peer=None):
    return ({"pgmpy": pgmpy_peer} if pgmpy_peer and is_installed("pgmpy.estimators") else {}) | {
        "pyAgrum": pyagrum_peer
    }


def _network(name):
    return BayesianNetwork.read_bif(shared_path(f"networks/{name}.bif"))


def _in_each_library(network):
    """Each peer opens the file that we write."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "network.bif")
        network.write_bif(path)
        reader = import_module("pgmpy.readwrite").BIFReader if is_installed("pgmpy.estimators") else None
        return network, pyagrum.loadBN(path), reader and reader(path).get_model()


def _votes():
    return (shared_table("tables/vote.csv").fillna("absent").astype("category").rename(columns=_word),)


def _word(name):
    return name.replace("-", "_")


def _pixels():
    pixels = shared_table("tables/digits.csv").drop(columns="digit") // 6
    return (pixels.loc[:, pixels.nunique() > 1].astype("category"),)


def _learned_arcs(learner):
    return [(learner.nameFromId(u), learner.nameFromId(v)) for u, v in learner.learnDAG().arcs()]


def _pyagrum_climb(rows):
    learner = pyagrum.BNLearner(rows)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    return _learned_arcs(learner)


def _pgmpy_climb(rows):
    from pgmpy import estimators

    score = getattr(estimators, "BIC", None) or estimators.BicScore  # Renamed in version 1.
    return list(estimators.HillClimbSearch(rows).estimate(score(rows), show_progress=False).edges())


def _pyagrum_information(rows):
    learner = pyagrum.BNLearner(rows)
    learner.useMIIC()
    return _learned_arcs(learner)


def _scores_as_well(ours, their_arcs, rows):
    assert ours.structure_score(rows) >= BayesianNetwork(their_arcs).fit(rows).structure_score(rows) - 1e-6


def _predicts_as_well(ours, their_arcs, rows):
    """Tests of independence aim at no score, so each graph is tried on rows that its tables did not see."""
    learned, held = rows[np.arange(len(rows)) % 4 > 0], rows[::4]
    own, theirs = (BayesianNetwork(arcs).fit(learned).score(held) for arcs in (ours.arcs_, their_arcs))
    assert own >= theirs - 0.01 * abs(theirs)


def _questions(name):
    network, rng = _network(name), np.random.default_rng(0)
    questions = []
    for _, row in network.sample(100).iterrows():
        asked, *known = rng.choice(row.index, 4, replace=False).tolist()
        questions.append((asked, row[known].to_dict()))
    return *_in_each_library(network), questions


def _our_queries(network, _, __, questions):
    return [network.query(asked, known).to_numpy() for asked, known in questions]


def _pyagrum_queries(_, network, __, questions):
    engine, answers = pyagrum.VariableElimination(network), []
    for asked, known in questions:
        engine.setEvidence(known)
        engine.setTargets({asked})
        answers.append(engine.posterior(asked).toarray())
    return answers


def _pgmpy_queries(_, __, network, questions):
    from pgmpy.inference import VariableElimination

    engine = VariableElimination(network)
    return [engine.query([asked], known, show_progress=False).values for asked, known in questions]


def _same_answers(ours, theirs, *_):
    np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), atol=1e-5)


def _gappy(name, count):
    network = _network(name)
    rows = network.sample(count)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)
    return network, _in_each_library(network)[1], rows


def _pyagrum_em(_, template, rows):
    learner = pyagrum.BNLearner(rows.astype(object).fillna("?"), template, ["?"])
    learner.useSmoothingPrior(1)
    learner.useEM(1e-3)
    return learner.learnParameters(template.dag())


def _fits_as_well(ours, theirs, network, *_):
    with tempfile.TemporaryDirectory() as folder:
        pyagrum.saveBN(theirs, f"{folder}/theirs.bif")
        theirs = BayesianNetwork.read_bif(f"{folder}/theirs.bif")
    fresh = network.sample(20_000, random_state=1)
    assert ours.score(fresh) >= theirs.score(fresh) - 0.01


def _pyagrum_fill(_, network, rows):
    engine, answers = pyagrum.LazyPropagation(network), []
    for row in rows.to_dict("records"):
        known = {name: state for name, state in row.items() if isinstance(state, str)}
        engine.setEvidence(known)
        answers += [engine.posterior(name).toarray().argmax() for name in row if name not in known]
    return np.array(answers)


def _same_states(ours, theirs, _, __, rows):
    codes = ours.apply(lambda column: column.cat.codes).to_numpy()
    assert (codes[rows.isna()] == theirs).mean() > 0.99  # Ties may fall either way.


def cases():
    tables = {
        "small (vote) 435 x 17": (_votes, _pgmpy_climb),
        "alarm 50k x 37": (lambda: (_network("alarm").sample(50_000),), None),
        "digits 1797 x 55": (_pixels, None),
    }
    for shape, (data, pgmpy_climb) in tables.items():
        yield Case(
            f"Network, hill climbing, {shape}",
            "BayesianNetwork",
            data,
            lambda rows: BayesianNetwork().fit(rows),
            _peers(_pyagrum_climb, pgmpy_climb),
            _scores_as_well,
        )
    del tables["alarm 50k x 37"]  # pyAgrum's tests take too long on so many rows.
    tables["alarm 10k x 37"] = (lambda: (_network("alarm").sample(10_000),), None)
    for shape, (data, _) in tables.items():
        yield Case(
            f"Network, mutual information, {shape}",
            "InformationNetwork",
            data,
            lambda rows: InformationNetwork().fit(rows),
            _peers(_pyagrum_information),
            _predicts_as_well,
        )
    for name in ("asia", "alarm", "insurance"):
        yield Case(
            f"Network, 100 queries, {name}",
            "BayesianNetwork",
            lambda name=name: _questions(name),
            _our_queries,
            _peers(_pyagrum_queries, _pgmpy_queries),
            _same_answers,
        )
    for name, count in (("asia", 1_000), ("sachs", 200)):  # pyAgrum takes over 15 s for 500 rows of alarm.
        yield Case(
            f"Network, EM with 20% missing, small ({name}) {count:,} rows",
            "BayesianNetwork",
            lambda name=name, count=count: _gappy(name, count),
            lambda network, _, rows: BayesianNetwork(network.arcs_).fit(rows),
            _peers(_pyagrum_em),
            _fits_as_well,
        )
    yield Case(
        "Network, fill 20% missing, alarm 2,000 rows",
        "BayesianNetwork",
        lambda: _gappy("alarm", 2_000),
        lambda network, _, rows: network.predict(rows),
        _peers(_pyagrum_fill),
        _same_states,
    )
