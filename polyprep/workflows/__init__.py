"""The public operations that span several packages."""
