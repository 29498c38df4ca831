# For the paper's model, add --set preset=paper.
title: "Table 1: negative strategies"
seeds: [0, 1, 2]
paper_settings: {epochs: 8, select: last}
negative_sets:
  - {strategy: k, k: 3}
  - {strategy: k, k: 5}
  - {strategy: k, k: 7}
  - {strategy: k*, k: 7}
  - {strategy: k**, k: 7}
variants:
  k = 3: {negatives: k3}
  k = 5: {negatives: k5}
  k = 7: {negatives: k7}
  k = 7*: {negatives: k7-star}
  k = 7**: {negatives: k7-star-star}
