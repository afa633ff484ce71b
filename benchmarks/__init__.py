"""Side-by-side timings of linbayes and its peers. docs/benchmarks.md has the method and the figures."""
