"""Plain arrays of draws to numbers, so that they serve chains from any program."""
