# AdaBoost's rounds, beside one tree and a forest.
source: sample:breast_cancer
target: diagnosis
models: [cart, adaboost, forest]
tune: false
