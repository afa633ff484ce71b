"""The command line: it builds a request and shows the records."""
