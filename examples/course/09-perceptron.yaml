# Each of the perceptron's updates, with the rows in their order.
source: points.csv
target: side
models:
  perceptron: {shuffle: false}
split: {holdout: 0}
prepare: {scale: none}
tune: false
