# Least squares with its t and F tests, beside the L2 and L1 penalties.
source: sample:diabetes
target: progression
models: [ols, ridge, lasso]
