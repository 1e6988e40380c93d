"""The settings for splitting the rows and preparing the columns."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, PositiveInt, field_validator, model_validator

from assay.study.section import Section


class Splitting(Section):
    """How rows are divided between training, the folds and the hold-out."""

    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """The share of rows that is kept back and scored once. 0 describes the whole table."""
    group: str | None = None
    """A column, such as a patient, whose rows stay together on one side of every split."""
    time: str | None = None
    """A date or number column. Models are then scored only on rows later than those they learned from."""
    detect_time: bool = True
    """Split by a date column that matters to the target. `split.time=none` turns this off."""

    @model_validator(mode="before")
    @classmethod
    def _none_is_no_column(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("time") == "none":
            return given | {"time": None, "detect_time": False}
        return given

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.group and self.time:
            raise ValueError("give split.group or split.time, not both")
        return self

    @property
    def method(self) -> Literal["random", "group", "time"]:
        return "time" if self.time else "group" if self.group else "random"


class Preparing(Section):
    """The steps between the table and a model. Every fit learns them from its own training rows."""

    steps: tuple[dict[str, JsonValue], ...] = ()
    """Your own scikit-learn transformers, which come first, each as {class: PATH, ...parameters}."""
    impute: Literal["median", "mean", "mode"] = "median"
    """What fills a missing number. A missing category gets the commonest one."""
    indicator: bool = False
    """Also add a 0/1 column that marks where a value was missing."""
    scale: Literal["zscore", "minmax", "robust", "none"] = "zscore"
    """For the methods that measure distances. Regressions and trees keep the original units."""
    max_levels: Annotated[int, Field(ge=2)] = 50
    """The most 0/1 columns that one category column becomes. Rarer values share the last."""
    outliers: Literal["keep", "flag", "clip", "drop"] = "keep"
    """For numbers over 3 interquartile ranges outside the quartiles. `drop` drops training rows only."""
    discretize: Literal["none", "mdl", "quantile", "width"] = "none"
    """Turn numbers into intervals. `mdl` cuts where the classes change."""
    bins: Annotated[int, Field(ge=2, le=1000)] = 4
    """The number of intervals for `quantile` and `width`."""
    select: PositiveInt | None = None
    """Keep this many features: those that share the most information with the target."""
    extract: Literal["none", "pca", "svd", "lda"] = "none"
    """Replace the features with their leading components."""
    components: PositiveInt | None = None
    """How many components. Unset: enough for 95% of the variance, or all of Fisher's discriminants."""
    balance: Literal["none", "weights", "under", "over", "smote"] = "none"
    """Give the classes equal say in training."""
    stable: bool = False
    """Weight training rows so that the features become uncorrelated (stable learning)."""

    def chosen_among(self, *choices: str) -> list[str]:
        """The full names of those that are in effect. A bare key stands for any value but its default.

        >>> Preparing(select=3, extract="pca").chosen_among("select", "balance", "extract=lda")
        ['prepare.select']
        """
        given = self.model_dump(exclude_defaults=True)
        spelled = {*given, *(f"{key}={value}" for key, value in given.items())}
        return [f"prepare.{choice}" for choice in choices if choice in spelled]


class Layout(Section):
    """Declares that the features are an image or a sequence, or that the rows are a time series."""

    image: tuple[PositiveInt, PositiveInt] | tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    """[height, width] or [height, width, channels], stored row by row."""
    sequence: PositiveInt | None = None
    """The number of steps. The columns hold the oldest step's values first."""
    window: PositiveInt | None = None
    """Predict each row's target from the target and numeric features of this many rows before it."""
    horizon: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Forecast this many steps ahead."""
    series: str | None = None
    """The column that names each series, where a forecast learns many together."""
    known: tuple[str, ...] | None = None
    """The columns that a forecast knows in advance. Unset: those filled in after the last target."""

    @field_validator("known", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if sum(value is not None for value in (self.image, self.sequence, self.window)) > 1:
            raise ValueError("give only one of layout.image, layout.sequence and layout.window")
        if self.horizon and (self.image or self.sequence):
            raise ValueError("layout.horizon forecasts a series, and not an image or a sequence")
        if not self.horizon and (self.series or self.known):
            raise ValueError("layout.series and layout.known belong to a forecast, so set layout.horizon too")
        return self
