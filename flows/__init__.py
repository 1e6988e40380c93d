"""The Prefect flows: a study, a rerun and a prediction."""

from assay import telemetry

telemetry.switch_off()
