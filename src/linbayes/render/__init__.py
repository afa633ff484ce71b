"""Records to text, plots and HTML. It computes no statistics."""
