"""The tabs of the Results step, each with `panel()` and `serve()`."""
