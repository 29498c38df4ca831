# The built-in recipe, with the keys that are changed most often. docs/training.md lists all of them.
epochs: null
seed: 0
a: 1
b: 10
negative_weight: source
negatives: k7-star
resample: true
