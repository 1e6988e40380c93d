# The rounds of k-means and EM, the merges of AGNES and the splits of DIANA.
source: points.csv
target: side
kind: cluster
models: [kmeans, gmm, agglomerative, diana]
cluster: {n_clusters: 2}
split: {holdout: 0}
prepare: {scale: none}
