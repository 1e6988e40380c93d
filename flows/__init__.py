"""Prefect flows, and the services that they run on."""

from assay import telemetry

telemetry.switch_off()
