"""How a study sizes and tunes forests and gradient boosting, from the table's shape alone."""

from assay.models.base import Plan, Shape


def boosting_plan(shape: Shape) -> Plan:
    return Plan()
