"""The public names, which only delegate."""
