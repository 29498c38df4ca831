# The dataset of Lee and Liu: the dump unfiltered, standardised by the statistics of the
# Polyvore Outfits images, with the five negative sets of their Table 1.
raw: data/raw
dataset: data/maryland-paper
keep: all
reference: data/polyvore_outfits/images
mode: standardize
strategy: k*
k: 7
more_negatives:
  - {strategy: k, k: 3}
  - {strategy: k, k: 5}
  - {strategy: k, k: 7}
  - {strategy: k**, k: 7}
