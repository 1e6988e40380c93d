# Entropy, gain and gain ratio at each node, on all ten rows.
source: picnics.csv
target: picnic
models: [id3, c45, cart]
split: {holdout: 0}
tune: false
