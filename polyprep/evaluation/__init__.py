"""From scores to metrics, intervals and comparisons. Nothing here imports torch."""
