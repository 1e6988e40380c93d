"""The clustering study against k-means and HDBSCAN on labelled tables: `python -m benchmarks.clusters`."""

import pandas as pd
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from tests.shared_data import shared_table
from tests.stages import Stages, table_in

MOST_ROWS = 1_000
TABLES = {
    "iris": "species",
    "wine": "cultivar",
    "wdbc": "diagnosis",
    "penguins": "species",
    "segment": "class",
    "digits": "digit",
    "vote": "Class",
    "soybean": "class",
    "mushroom": "class",
    "letter": "class",
    "hypothyroid": "Class",
    "credit_g": "class",
}
SHAPES = ["aggregation", "fcps_chainlink", "fcps_hepta", "jain", "s1", "spiral"]


def agreement(path, target):
    """The peers get the rows as the study prepared them."""
    frame = shared_table(path)
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0, ignore_index=True)
    truth = frame.pop(target)
    study = Stages(frame, kind="cluster")
    X = study.saved.model.preparation.apply(study.data.frame).to_numpy()
    cuts = (KMeans(k, n_init=4, random_state=0).fit_predict(X) for k in range(2, 21))
    found = {
        "assay": table_in(study.evaluation, "clusters.csv")["cluster"],
        "k-means": max(cuts, key=lambda labels: silhouette_score(X, labels)),
        "HDBSCAN": HDBSCAN(copy=True).fit_predict(X),
    }
    return {name: adjusted_rand_score(truth, labels) for name, labels in found.items()}


def main():
    tables = {name: agreement(f"tables/{name}.csv", target) for name, target in TABLES.items()}
    shapes = {name: agreement(f"clusters/{name}.csv", "label") for name in SHAPES}
    for scores in (pd.DataFrame(tables), pd.DataFrame(shapes)):
        print(scores.assign(mean=scores.mean(axis=1)).T.round(2), end="\n\n")


if __name__ == "__main__":
    main()
