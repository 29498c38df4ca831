# No images: enough for negatives, the audit and text-only training.
raw: data/raw
dataset: data/maryland-labels
no_images: true
more_negatives:
  - {strategy: k, k: 7}
  - {strategy: k**, k: 7}
