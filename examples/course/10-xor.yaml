# No line separates XOR, so the perceptron fails where a hidden layer succeeds.
source: xor.csv
target: output
kind: classify
models: [mlp, perceptron]
split: {holdout: 0}
tune: false
