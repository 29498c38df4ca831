"""The network and its losses: tensors in, tensors out, and no files."""
