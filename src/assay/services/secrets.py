"""Keep passwords, webhook addresses and frames out of Prefect's parameters and of every stored file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd

from assay.data.reading.sources import recordable, without_secrets
from assay.errors import InputError
from assay.study import Study

given_source: ContextVar[str | pd.DataFrame | None] = ContextVar("given_source", default=None)
"""A frame, or a URL with its password: neither may become a Prefect parameter."""
given_webhook: ContextVar[str | None] = ContextVar("given_webhook", default=None)
"""A webhook's address is itself a secret, so it travels beside the study and not in it."""


@contextmanager
def set_aside(study: Study, frame: pd.DataFrame | None = None) -> Iterator[Study]:
    """Yield the study without its secrets. Within the block, this process can still use them."""
    if study.score.source and without_secrets(study.score.source) != study.score.source:
        raise InputError(
            "score.source holds a password or a token, which the run's record would keep. Write ${NAME} in "
            "its place, and set NAME in the environment."
        )
    source = study.source and recordable(study.source)
    webhook = study.notify if study.notify and study.notify.startswith("${") else None
    hidden: list[tuple[ContextVar[Any], object]] = [
        (given_source, frame if source == study.source else study.source),
        (given_webhook, study.notify),
    ]
    with ExitStack() as stack:
        for variable, value in hidden:
            if value is not None:
                stack.callback(variable.reset, variable.set(value))
        yield study.model_copy(update={"source": source, "notify": webhook})
