"""The servers, the worker and schedules that the flows run on."""

from assay import telemetry

telemetry.switch_off()
