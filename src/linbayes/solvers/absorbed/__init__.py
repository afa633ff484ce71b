"""Fixed effects with a flat prior, swept out of the rows so that they never become columns."""
