"""Folders that polyprep owns, their tables, and the plumbing that every step shares."""
