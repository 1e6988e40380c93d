"""The settings that turn probabilities into decisions."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from assay.study.section import Section

Share = Annotated[float, Field(gt=0, le=1)]


class Deciding(Section):
    """Which class is acted on, and what sets the probability from which a row is flagged as it."""

    positive: Annotated[str | None, BeforeValidator(lambda label: label if label is None else str(label))] = (
        None
    )
    """The class to act on. Unset: the rarer of two."""
    share: Share | None = None
    """Flag this share of the rows."""
    recall: Share | None = None
    """Catch this share of the positive rows."""
    precision: Share | None = None
    """Flag as many rows as possible while this share of them is positive."""

    @property
    def sets_threshold(self) -> bool:
        return any(wish is not None for wish in (self.share, self.recall, self.precision))

    @model_validator(mode="after")
    def _one_wish(self) -> Self:
        if sum(wish is not None for wish in (self.share, self.recall, self.precision)) > 1:
            raise ValueError("give only one of decide.share, decide.recall and decide.precision")
        return self
