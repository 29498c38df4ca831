# Fashion items only, with k* negatives: what `polyprep build` makes.
# Paths are relative to the working folder. Change one with, say, --set raw=downloads/polyvore.
raw: data/raw
dataset: data/maryland
keep: fashion
strategy: k*
k: 7
