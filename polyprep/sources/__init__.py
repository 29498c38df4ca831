"""One reader per raw format, conversion to Parquet, and the generated sample dump."""
