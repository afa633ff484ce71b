"""The public API. An interface uses the names in `linbayes`, and those in `keywords`, `toolkit` and `results`."""
