"""The real tables that the cases learn from."""

from tests.shared_data import shared_table


def labelled(file, target, shuffled=False):
    """A frame of the features, and the target."""
    frame = shared_table(f"tables/{file if '.' in file else file + '.csv'}")
    if shuffled:
        frame = frame.sample(frac=1, random_state=0)
    return frame.drop(columns=target), frame[target]


def split(X, y, rows):
    """The first rows to learn from, and the rest to predict."""
    return X[:rows], y[:rows], X[rows:], y[rows:]
