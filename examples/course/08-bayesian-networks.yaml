# A network by hill climbing, and one by mutual information.
source: sample:penguins
kind: network
