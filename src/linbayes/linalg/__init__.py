"""The triangular factor of [1 X y]: folding rows into it, merging, and finding aliased columns."""
