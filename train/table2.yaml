# For the paper's model, add --set preset=paper.
title: "Table 2: the weight 1 + a ln(1 + likes / b)"
seeds: [0, 1, 2]
paper_settings: {epochs: 15}
negative_sets:
  - {strategy: k*, k: 7}
variants:
  a = 0.5, b = 10: {a: 0.5, b: 10}
  a = 0.5, b = 100: {a: 0.5, b: 100}
  a = 0.5, b = 1000: {a: 0.5, b: 1000}
  a = 1, b = 10: {a: 1, b: 10}
  a = 1, b = 100: {a: 1, b: 100}
  a = 1, b = 1000: {a: 1, b: 1000}
  a = 1.5, b = 10: {a: 1.5, b: 10}
  a = 1.5, b = 100: {a: 1.5, b: 100}
  a = 1.5, b = 1000: {a: 1.5, b: 1000}
