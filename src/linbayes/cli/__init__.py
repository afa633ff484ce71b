"""The command line: it calls the public API and prints its results."""
