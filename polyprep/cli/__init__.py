"""Click commands: parse, call the library, print."""
