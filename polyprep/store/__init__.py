"""Plumbing that knows nothing of outfits: owned folders, commits, input files and the parallel map."""
