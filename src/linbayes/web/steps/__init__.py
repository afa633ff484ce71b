"""The steps of an analysis. Each has `panel()` for its part of the page and `serve()` to bring it to life."""
