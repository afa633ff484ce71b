"""The methods of `Fit`, by subject. Each imports what it needs, so that a small fit is quick."""
