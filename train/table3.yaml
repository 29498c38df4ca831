# For the paper's model, add --set preset=paper.
title: "Table 3: baseline against likes weighting"
seeds: [0, 1, 2, 3, 4]
negative_sets:
  - {strategy: k*, k: 7}
variants:
  baseline: {a: 0}
  weighted, negatives as their source: {a: 1, b: 10, negative_weight: source}
  weighted, negatives at 1: {a: 1, b: 10, negative_weight: one}
