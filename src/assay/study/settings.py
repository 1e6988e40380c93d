"""The one validated, frozen record of what a study does."""

from typing import Annotated, Literal, get_args

from pydantic import Field, FiniteFloat, JsonValue, NonNegativeInt, PositiveInt

from assay.extensions import specs
from assay.study.cluster import Clustering
from assay.study.deciding import Deciding
from assay.study.network import Networking
from assay.study.preparing import Layout, Preparing, Splitting
from assay.study.reading import ColumnChoice, Reading
from assay.study.reduce import Reducing
from assay.study.rules import Mining
from assay.study.score import ScoredFile
from assay.study.section import Section

Kind = Literal["classify", "regress", "cluster", "reduce", "rules", "network"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Effort = Literal["quick", "standard", "thorough"]

LARGE_ROWS = 200_000
"""From this many training rows, scores hold little luck, and every fit is costly."""


class Study(Section):
    format: Literal[1] = 1
    """The version of the study file's format."""
    name: Annotated[str, Field(pattern=r"^\w[\w .-]{0,99}$")] | None = None
    """A named study keeps a data contract and a champion model."""
    source: str | None = None
    """A file (relative to the study file), a URL, a database URL or sample:NAME."""
    target: str | None = None
    """The column to predict. For `cluster` and `reduce`, reference labels."""
    kind: Kind | None = None
    """Unset: classify or regress, as the target suggests."""
    candidates: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The models to compare, as `--models` gives them. Unset: all that suit the table."""
    models: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """Fixed parameters, as models.NAME.PARAM. In a study file, the names are also the candidates."""
    search: dict[str, dict[str, Annotated[list[JsonValue], Field(min_length=1)]]] = Field(
        default_factory=dict
    )
    """Values to tune over in place of the built-in ones, as search.NAME.PARAM: [a, b]."""
    sample: dict[str, Annotated[PositiveInt, Field(ge=10)]] = Field(default_factory=dict)
    """The most rows that one fit uses, as sample.NAME. Unset: a limit that suits the method."""
    metric: str | dict[str, JsonValue] | None = None
    """What picks the winner. Unset: log_loss, or expected_cost under a loss matrix; rmse for regression."""
    loss: dict[str, dict[str, FiniteFloat]] | None = None
    """The cost of each mistake, as loss.TRUE.PREDICTED. Mistakes that are not listed cost 1."""
    seed: NonNegativeInt = 0
    """Every random choice derives from this."""
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    """The number of cross-validation folds. Unset: 5, or 3 from 200,000 training rows."""
    tune: bool = True
    """Search each model's parameters by inner validation."""
    effort: Effort = "standard"
    """How much work the search for a model gets: quick, standard or thorough."""
    refit: bool = True
    """Once the hold-out is scored, fit the winner again on all rows and save that model."""
    interval: Annotated[float, Field(ge=0.5, lt=1)] = 0.9
    """The share of a regression's true values that should fall between `lower` and `upper`."""
    language: Literal["en", "zh"] = "en"
    """The language of the report and the findings."""
    notify: Annotated[str, Field(pattern=r"^(https?://|\$\{)")] | None = None
    """A webhook that is sent JSON when a run fails. Write ${NAME} to take it from the environment."""
    dask: str | None = None
    """The address of a Dask scheduler whose workers share the workspace, such as tcp://10.0.0.5:8786."""
    code: tuple[str, ...] = ()
    """Folders from which your own classes are imported. Unset: the study file's, or the current one."""
    read: Reading = Reading()
    columns: dict[str, ColumnChoice] = Field(default_factory=dict)
    split: Splitting = Splitting()
    prepare: Preparing = Preparing()
    layout: Layout = Layout()
    decide: Deciding = Deciding()
    score: ScoredFile = ScoredFile()
    # A kind with settings of its own has a section of the same name.
    rules: Mining = Mining()
    cluster: Clustering = Clustering()
    reduce: Reducing = Reducing()
    network: Networking = Networking()

    def fold_count(self, training_rows: int) -> int:
        return self.folds or (5 if training_rows < LARGE_ROWS else 3)

    def import_paths(self) -> list[str]:
        """The user's code, as far as the visible settings name it."""
        settings = self.model_dump(mode="json", include={"models", "search", "prepare", "metric"})
        paths, metric = set(specs.paths_in(settings)), settings.get("metric")
        if isinstance(metric, str) and ("." in metric or ":" in metric):
            paths.add(metric)
        return sorted(paths)

    @property
    def key_columns(self) -> list[str]:
        """The columns that the study names for a purpose of its own. Only the time can also be a feature."""
        names = (self.target, self.split.group, self.split.time, self.layout.series)
        return [name for name in names if name is not None]
