"""A study's stages, which a Prefect flow of your own can run one by one.

with tasks.start("customers.csv", target="churn") as run:
    table = tasks.acquire(run)
    my_check(table.frame)
    result = run.finish()
"""

from assay.tasks.acquire import Acquired, acquire
from assay.tasks.blend import Blended, blend
from assay.tasks.cross_validate import CrossValidated, cross_validate
from assay.tasks.evaluate import Evaluated, evaluate
from assay.tasks.execution import StudyRun, start
from assay.tasks.preprocess import Preprocessed, preprocess
from assay.tasks.promote import Promotion, promote
from assay.tasks.report import Reported, report
from assay.tasks.split import Divided, split
from assay.tasks.train import Fitted, train
from assay.tasks.validate import Validated, validate
from assay.tasks.visualize import Visualized, visualize

__all__ = [
    "Acquired",
    "Blended",
    "CrossValidated",
    "Divided",
    "Evaluated",
    "Fitted",
    "Preprocessed",
    "Promotion",
    "Reported",
    "StudyRun",
    "Validated",
    "Visualized",
    "acquire",
    "blend",
    "cross_validate",
    "evaluate",
    "preprocess",
    "promote",
    "report",
    "split",
    "start",
    "train",
    "validate",
    "visualize",
]
