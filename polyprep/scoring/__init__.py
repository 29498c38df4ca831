"""Using a run: scores, styles and its measurement on a split."""
