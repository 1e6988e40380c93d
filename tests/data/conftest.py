import pytest

from assay.data.reading import read_table
from assay.data.reading.formats import files
from assay.study.reading import Reading


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    return lambda content, keep=(), **settings: read_table(saved(content), Reading(**settings), keep=keep)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1024)
