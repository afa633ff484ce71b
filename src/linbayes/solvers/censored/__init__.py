"""A response that is censored at known limits, with normal or Student-t errors (Tobin 1958; Chib 1992)."""
