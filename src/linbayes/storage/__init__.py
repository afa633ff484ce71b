"""Results and draws to files and back."""
