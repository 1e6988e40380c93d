# Apriori's passes and the FP-tree, at a support of 3 baskets.
source: baskets.csv
kind: rules
models: [apriori, fpgrowth]
rules: {min_support: 3, min_confidence: 0.7}
split: {holdout: 0}
