"""The real tables and reference results, read in place from the folder beside the project."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(os.environ.get("ASSAY_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def shared_path(name):
    path = ROOT / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The reference data {path} is absent.")
    return path


def shared_table(name):
    """Read with pandas alone, so that a test of a model does not depend on our reader."""
    return pd.read_csv(shared_path(name), keep_default_na=False, na_values=[""])


def shared_json(name):
    return json.loads(shared_path(name).read_text(encoding="utf-8"))
