# Looking at a table and preparing it: the figures, imputation, outliers, scaling and selection.
source: sample:penguins
target: sex
models: [logistic]
prepare: {impute: mean, outliers: clip, scale: minmax, select: 4}
