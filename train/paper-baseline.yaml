# The paper's baseline: the plain focal loss. docs/training.md lists what the preset sets.
preset: paper
a: 0
