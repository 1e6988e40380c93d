# Principal components, the SVD and Fisher's discriminants.
source: sample:iris
target: species
kind: reduce
split: {holdout: 0}
