"""The settings of a Bayesian network study."""

from typing import Annotated

from pydantic import Field

from assay.study.section import Section

Arcs = tuple[str | tuple[str, str], ...]


class Networking(Section):
    """What is known about the graph beforehand. It binds every candidate but the baseline."""

    required: Arcs = ()
    """Arcs that the network must have, as a list such as [smoke -> lung, lung -> xray]."""
    forbidden: Arcs = ()
    """Arcs that it must not have. Forbid both directions to keep two columns apart."""
    hidden: dict[str, Annotated[int, Field(ge=2, le=100)]] = Field(default_factory=dict)
    """Variables that are never seen, as network.hidden.NAME: its number of states."""
