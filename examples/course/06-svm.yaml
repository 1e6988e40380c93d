# The multipliers of a linear SVM with a hard margin, on unscaled points.
source: points.csv
target: side
models:
  svm: {kernel: linear, C: 1000000}
split: {holdout: 0}
prepare: {scale: none}
tune: false
