# Deployments for Prefect's own tools: `prefect --no-prompt deploy --all`. See docs/operations.md.
# `assay schedule` does the same for one study, without this file.
name: assay

definitions:
  pool: &pool
    name: assay

deployments:
  - name: nightly
    entrypoint: assay.flows.study.run_study
    parameters:
      study: examples/penguins.yaml
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool: *pool

  - name: rerun
    entrypoint: assay.flows.study.rerun_task
    work_pool: *pool

  - name: predict
    entrypoint: assay.flows.predict.predict_batch
    work_pool: *pool
