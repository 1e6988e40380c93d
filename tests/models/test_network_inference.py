"""Queries, likelihoods, predictions and samples of a given network, and its BIF files."""

import itertools
import re

import numpy as np
import pandas as pd
import pyagrum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import shared_path

from assay.errors import InputError
from assay.models import BayesianNetwork
from assay.models.network import inference
from assay.models.network.bif import parse_bif
from assay.models.network.inference import ApproximationWarning

SPRINKLER = """
network "lawn" { property source = http://example.org/a; }  // A comment.
variable rain { type discrete [2] { no, "heavy rain" }; property position = (1, 2); }
variable hose { type discrete[2] {off on}; }
variable grass { type discrete [ 3 ] { dry, damp, wet }; }
/* Three ways
   to give a table. */
probability (rain) { table 0.8 0.2; }
probability (hose rain) { table 0.6, 0.99, 0.4, 0.01; }
probability (grass | rain, hose) { (no, off) 1, 0, 0; default 0.1, 0.2, 0.7; }
"""


def shared_network(name):
    return BayesianNetwork.read_bif(shared_path(f"networks/{name}.bif"))


def opened(text, folder):
    (folder / "network.bif").write_text(text, encoding="utf-8")
    return BayesianNetwork.read_bif(folder / "network.bif")


def random_network(seed):
    """Six variables of one to three states, with zeros in the tables, and the joint distribution."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(list("abcdef")).tolist()
    arcs = [pair for pair in itertools.combinations(names, 2) if rng.random() < 0.5]
    sizes = rng.choice([1, 2, 3], 6, p=[0.1, 0.5, 0.4])
    rows = pd.DataFrame(
        {name: rng.integers(size, size=40) for name, size in zip("abcdef", sizes, strict=True)}
    )
    network = BayesianNetwork(arcs, prior="mle").fit(rows)
    joint = pd.DataFrame(itertools.product(*network.states_.values()), columns=list("abcdef"))
    shares = np.ones(len(joint))
    for name in "abcdef":
        table = network.table(name)
        if table.index.names == [None]:
            shares *= table.iloc[0][joint[name]].to_numpy()
        else:
            shares *= (
                table.stack().loc[pd.MultiIndex.from_frame(joint[[*table.index.names, name]])].to_numpy()
            )
    return network, joint.assign(p=shares), rng


def agreeing(joint, known):
    return joint[(joint[list(known)] == pd.Series(known, dtype=float)).all(axis=1)]


@given(st.integers(0, 10_000))
def test_queries_equal_enumeration(seed):
    network, joint, rng = random_network(seed)
    asked = rng.choice(list("abcdef"), rng.integers(1, 4), replace=False).tolist()
    known = {name: rng.choice(states) for name, states in network.states_.items() if rng.random() < 0.4}
    rows = agreeing(joint, known)
    if rows["p"].sum() == 0:
        with pytest.raises(InputError, match="evidence is impossible"):
            network.query(asked, known)
        return
    answer = network.query(asked, known)
    expected = rows.groupby(asked)["p"].sum().reindex(answer.index, fill_value=0) / rows["p"].sum()
    np.testing.assert_allclose(answer, expected, atol=1e-12)
    assert answer.attrs["evidence_probability"] == pytest.approx(rows["p"].sum())


@settings(max_examples=8)
@given(st.integers(0, 10_000))
def test_likelihoods_and_posteriors_of_rows_with_gaps_equal_enumeration(seed):
    network, joint, rng = random_network(seed)
    rows = network.sample(6, seed).mask(rng.random((6, 6)) < 0.5)
    likelihoods, posteriors = np.exp(network.score_samples(rows)), network.predict_proba(rows)
    for place, row in rows.astype(float).iterrows():
        possible = agreeing(joint, row.dropna().to_dict())
        assert likelihoods[place] == pytest.approx(possible["p"].sum())
        for name, states in network.states_.items():
            expected = possible.groupby(name)["p"].sum().reindex(states, fill_value=0) / possible["p"].sum()
            np.testing.assert_allclose(posteriors[name].loc[place], expected, atol=1e-12)


@pytest.mark.parametrize("name", ["asia", "sachs", "child", "insurance", "alarm"])
def test_queries_equal_pyagrums_on_the_file_that_we_write(name, tmp_path):
    network = shared_network(name)
    network.write_bif(tmp_path / "ours.bif")
    engine = pyagrum.LazyPropagation(pyagrum.loadBN(str(tmp_path / "ours.bif")))
    rng, states = np.random.default_rng(0), network.states_
    for _, row in network.sample(15).iterrows():
        asked, *known = rng.choice(list(states), 5, replace=False).tolist()
        engine.setEvidence({variable: states[variable].index(row[variable]) for variable in known})
        # pyAgrum reads probabilities in single precision.
        np.testing.assert_allclose(
            network.query(asked, row[known]), engine.posterior(asked).toarray(), atol=2e-6
        )


def test_tables_are_read_as_pyagrum_reads_them():
    theirs, ours = pyagrum.loadBN(str(shared_path("networks/alarm.bif"))), shared_network("alarm")
    table = ours.table("CATECHOL")
    for states, row in table.iterrows():
        expected = theirs.cpt("CATECHOL")[dict(zip(table.index.names, states, strict=True))]
        np.testing.assert_allclose(row, expected, atol=1e-6)
    assert (len(ours.arcs_), ours.n_parameters_) == (theirs.sizeArcs(), theirs.dim())


def test_one_cause_explains_another_away():
    asia = shared_network("asia")
    assert asia.query(["lung"], given={"smoke": "yes"}).to_dict() == pytest.approx({"yes": 0.1, "no": 0.9})
    assert asia.query("lung", {"xray": "yes"})["yes"] == pytest.approx(0.4887, abs=1e-4)
    assert asia.query("lung", {"xray": "yes", "tub": "yes"})["yes"] == pytest.approx(0.055)


@pytest.mark.parametrize(
    ("variables", "known", "message"),
    [
        (["lungs"], {}, "Unknown variable 'lungs'. Did you mean 'lung'"),
        (["lung"], {"smoke": "often"}, "Unknown state 'often' of 'smoke'. Choose from 'yes', 'no'"),
        (
            ["lung"],
            {"smoke": "no", "tub": "yes", "either": "no"},
            "gives tub=yes with either=no a probability",
        ),
        (["lung", "lung"], {}, "each only once"),
        (["lung"], ["smoke"], "as a mapping"),
    ],
)
def test_a_wrong_query_names_its_fault(variables, known, message):
    with pytest.raises(InputError, match=message):
        shared_network("asia").query(variables, known)


def test_a_network_too_wide_is_sampled_and_says_so(monkeypatch):
    asia, known = shared_network("asia"), {"dysp": "yes", "smoke": "no"}
    rows = asia.sample(30).mask(np.random.default_rng(0).random((30, 8)) < 0.6)
    exact, likelihood, posteriors = (
        asia.query(["lung", "bronc"], known),
        asia.score(rows),
        asia.predict_proba(rows),
    )
    monkeypatch.setattr(inference, "MOST_ROOM", 12)
    with pytest.raises(InputError, match="method='sampling'"):
        asia.query("lung", known, method="exact")
    with pytest.warns(ApproximationWarning):
        sampled = asia.query(["lung", "bronc"], known)
    assert sampled.attrs["method"] == "sampling"
    np.testing.assert_allclose(sampled, exact, atol=2 / np.sqrt(sampled.attrs["effective_samples"]))
    with pytest.warns(ApproximationWarning):
        assert asia.score(rows) == pytest.approx(likelihood, abs=0.05)
    with pytest.warns(ApproximationWarning):
        assert (asia.predict_proba(rows) - posteriors).abs().to_numpy().mean() < 0.01


def test_a_few_gaps_are_exact_in_a_network_too_wide_for_a_junction_tree():
    side, rng = 30, np.random.default_rng(0)
    arcs = [(f"x{cell}", f"x{cell + step}") for cell in range(side * side - side) for step in (1, side)]
    rows = rng.integers(2, size=(20, side * side)).astype(float)
    grid = BayesianNetwork(arcs).fit(rows)
    completions = np.repeat(rows[:1], 4, axis=0)
    completions[:, [400, 401]] = list(itertools.product([0, 1], repeat=2))
    rows[0, [400, 401]] = np.nan
    assert grid.score(rows[:1]) == pytest.approx(np.logaddexp.reduce(grid.score_samples(completions)))
    with pytest.warns(ApproximationWarning):
        assert grid.query(f"x{side * side - 1}", n_samples=100).sum() == pytest.approx(1)


def test_evidence_on_hundreds_of_children_does_not_underflow():
    rows = np.random.default_rng(0).integers(9, size=(30, 500))
    network = BayesianNetwork([("x0", f"x{child}") for child in range(1, 500)]).fit(rows)
    states = network.states_["x0"]
    logs = network.score_samples([[state, *rows[0, 1:]] for state in states])
    answer = network.query("x0", {f"x{child}": rows[0, child] for child in range(1, 500)})
    assert logs.max() < -750
    np.testing.assert_allclose(answer, np.exp(logs - np.logaddexp.reduce(logs)), atol=1e-12)


def test_samples_follow_the_joint_distribution():
    network, joint, _ = random_network(3)
    drawn = network.sample(40_000).astype(int).value_counts(normalize=True)
    expected = joint.set_index(list("abcdef"))["p"]
    assert (expected[drawn.index] > 0).all()
    np.testing.assert_allclose(drawn.reindex(expected.index, fill_value=0), expected, atol=0.006)


def test_predict_fills_gaps_or_answers_for_a_named_column():
    asia = shared_network("asia")
    rows = pd.DataFrame("no", index=[7, 9], columns=list(asia.states_)[::-1]).assign(extra=1)
    rows.loc[9, ["lung", "xray", "either"]] = ["yes", "yes", None]
    rows.loc[7, "smoke"] = None
    filled = asia.predict(rows)
    assert (filled.at[9, "either"], filled.at[7, "smoke"], filled.at[9, "lung"]) == ("yes", "no", "yes")
    assert asia.predict(rows.drop(columns="xray"), "xray").to_dict() == {7: "no", 9: "yes"}
    with pytest.raises(InputError, match="lacks 'xray'"):
        asia.predict(rows.drop(columns="xray"))


def test_impossible_rows_and_unknown_values_still_get_predictions():
    asia = shared_network("asia")
    row = pd.DataFrame("no", index=[0], columns=list(asia.states_)).assign(lung="yes")
    assert asia.score(row) == -np.inf
    assert asia.predict_proba(row, "smoke").at[0, "yes"] == pytest.approx(0.04 / (0.04 + 0.007))
    with pytest.warns(UserWarning, match="'smoke' has no state 'pipe', so 1 of its cells"):
        assert asia.predict(row.assign(smoke="pipe")).at[0, "smoke"] == "yes"


def test_states_survive_a_trip_through_csv(tmp_path):
    alarm = shared_network("alarm")
    rows = alarm.sample(50)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert alarm.score(pd.read_csv(tmp_path / "rows.csv")) == alarm.score(rows)  # TRUE comes back as True.


def test_every_way_to_give_a_table_is_read(tmp_path):
    lawn = opened(SPRINKLER, tmp_path)
    assert lawn.table("hose").loc["heavy rain"].tolist() == pytest.approx([0.99, 0.01])
    assert lawn.query("grass")["wet"] == pytest.approx(0.7 * (1 - 0.8 * 0.6))


def test_blocks_may_come_in_any_order(tmp_path):
    lawn = opened(SPRINKLER, tmp_path)
    blocks = re.split(r"(?m)^(?=variable|probability)", lawn.to_bif())
    backwards = opened("".join(reversed(blocks)), tmp_path)
    for name in lawn.states_:
        pd.testing.assert_frame_equal(backwards.table(name), lawn.table(name))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_chinese_files_are_read_in_any_usual_encoding(encoding, tmp_path):
    (tmp_path / "草.bif").write_bytes(
        SPRINKLER.replace("grass", "草地").replace("\n", "\r\n").encode(encoding)
    )
    assert list(BayesianNetwork.read_bif(tmp_path / "草.bif").states_) == ["rain", "hose", "草地"]


def test_pyagrums_files_are_read(tmp_path):
    pyagrum.saveBN(pyagrum.loadBN(str(shared_path("networks/asia.bif"))), str(tmp_path / "theirs.bif"))
    answer = BayesianNetwork.read_bif(tmp_path / "theirs.bif").query("lung", {"dysp": "yes"})
    np.testing.assert_allclose(answer, shared_network("asia").query("lung", {"dysp": "yes"}), atol=1e-6)


NAMES = st.text(max_size=6) | st.sampled_from(
    [
        "密度",
        "table",
        "a variable",
        "probability",
        "1",
        "1.5",
        "-2",
        "1e5",
        "a b",
        "a_b",
        "(-inf, 2]",
        '"',
        "//",
        "type",
    ]
)


@given(
    st.lists(NAMES, min_size=2, max_size=3, unique=True), st.lists(NAMES, min_size=2, max_size=4, unique=True)
)
def test_any_names_come_back_and_pyagrum_opens_the_file(tmp_path, names, states):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: pd.Categorical.from_codes(rng.integers(2, size=9), states) for name in names})
    network = BayesianNetwork([names[:2]]).fit(rows)
    back = opened(network.to_bif(), tmp_path)
    assert (back.states_, back.arcs_) == (network.states_, network.arcs_)
    np.testing.assert_allclose(back.score_samples(rows), network.score_samples(rows), rtol=1e-14)
    theirs = pyagrum.loadBN(str(tmp_path / "network.bif"))
    np.testing.assert_allclose(theirs.cpt(1).toarray(), network.table(names[1]), atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.8 0.2", "0.8 0.3", "line 8. Probabilities must"),
        ("0.8 0.2", "nan 0.2", "line 8. Probabilities must"),
        ("0.8 0.2", "0.8", "Expected 2 probabilities, not 1"),
        ("(no, off)", "(no, of)", "line 10. Unknown state of 'hose': 'of'"),
        ("default 0.1, 0.2, 0.7;", "", "'grass' lacks rows"),
        ("[ 3 ]", "[ 4 ]", "declares 4 states"),
        ("(rain) { table 0.8 0.2;", "(rain | grass) { default 0.8 0.2;", "form a cycle"),
        ("probability (rain) { table 0.8 0.2; }", "", "'rain' has no probability block"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_bif(SPRINKLER.replace(old, new))


def test_a_mangled_file_is_refused_or_is_a_whole_network(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    sources = [re.findall(r"\s+|\w+|.", text) for text in (SPRINKLER, opened(SPRINKLER, tmp_path).to_bif())]
    for trial in range(1500):
        pieces = list(sources[trial % 2])
        for place in rng.integers(len(pieces), size=rng.integers(1, 3)):
            pieces[place] = ["", pieces[rng.integers(len(pieces))], "1e999", "-1", "\0", "/*"][
                rng.integers(6)
            ]
        try:
            network = parse_bif("".join(pieces))
        except InputError:
            refused += 1
            continue
        for node, states in enumerate(network.states):
            table = network.layout.table(network.values, node)
            assert table.shape[-1] == len(states)
            np.testing.assert_allclose(table.sum(axis=-1), 1)
    assert 500 < refused < 1500
