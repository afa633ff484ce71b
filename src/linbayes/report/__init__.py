"""The HTML report on a fit, its methods paragraph, and the code that repeats it."""
