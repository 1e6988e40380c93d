# A named study keeps a data contract and a champion model.
format: 1
name: penguins
source: sample:penguins
target: species
models: [naive_bayes, logistic, cart]
