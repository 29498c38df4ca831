"""Taxonomy, filter, negatives, fill-in-the-blank questions and audit."""
