"""Preparation, one step a file. A step learns from training rows and then applies to any rows."""

from assay.data.steps.balance import Balance
from assay.data.steps.base import Step
from assay.data.steps.codes import FindCodes
from assay.data.steps.constants import DropConstants
from assay.data.steps.dates import ExpandDates
from assay.data.steps.discretize import Discretize
from assay.data.steps.encode import Encode
from assay.data.steps.extract import Extract
from assay.data.steps.impute import Impute
from assay.data.steps.items import ListItems
from assay.data.steps.outliers import HandleOutliers
from assay.data.steps.pairs import KeepTrainingPairs
from assay.data.steps.scale import Scale
from assay.data.steps.score import AddLinearScore
from assay.data.steps.select import SelectFeatures
from assay.data.steps.stable import StableWeights
from assay.data.steps.states import NameStates
from assay.data.steps.targets import EncodeTargets
from assay.data.steps.text import EncodeText
from assay.data.steps.user import UserStep
from assay.data.steps.words import MarkWords

__all__ = [
    "AddLinearScore",
    "Balance",
    "Discretize",
    "DropConstants",
    "Encode",
    "EncodeTargets",
    "EncodeText",
    "ExpandDates",
    "Extract",
    "FindCodes",
    "HandleOutliers",
    "Impute",
    "KeepTrainingPairs",
    "ListItems",
    "MarkWords",
    "NameStates",
    "Scale",
    "SelectFeatures",
    "StableWeights",
    "Step",
    "UserStep",
]
