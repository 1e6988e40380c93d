# Logistic regression: Wald tests and odds ratios.
source: sample:penguins
target: sex
models: [logistic]
