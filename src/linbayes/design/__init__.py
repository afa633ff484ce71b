"""Learn levels and transform constants once, freeze them, and build X and y from a batch."""
