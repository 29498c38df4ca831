"""The tables of a dataset: their schemas, the Dataset class, and ragged arrays."""
