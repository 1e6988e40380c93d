"""Keep a fitted estimator in a folder, without pickle."""

from pathlib import Path
from typing import Any

from assay import codec


def save_model(model: object, folder: str | Path) -> None:
    """Write model.json and model.npz into the folder."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    codec.save(model, Path(folder) / "model.json")


def load_model(folder: str | Path) -> Any:
    """Read what `save_model` wrote."""
    return codec.load(Path(folder) / "model.json")
