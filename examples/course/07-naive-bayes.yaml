# Naive Bayes with Laplace smoothing, and the product for one row.
source: picnics.csv
target: picnic
models: [naive_bayes]
split: {holdout: 0}
tune: false
