"""Tools for those who work on polyprep."""
