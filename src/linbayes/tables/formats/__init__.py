"""The binary file formats, each as a table."""
