"""The real basket files, read without our reader."""

import gzip
from functools import cache
from pathlib import Path

FILES = ["chess.dat", "mushroom.dat", "retail.dat.gz", "T10I4D100K.dat.gz", "groceries.csv"]


@cache
def basket_lines(path: Path):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    separator = "," if path.suffix == ".csv" else None
    return [[item.strip() for item in line.split(separator)] for line in text.splitlines()]
