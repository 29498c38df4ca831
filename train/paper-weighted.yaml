# The paper's likes-weighted model. docs/training.md lists what the preset sets.
preset: paper
a: 1
b: 10
