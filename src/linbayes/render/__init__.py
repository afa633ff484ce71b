"""Blocks to text, HTML, Markdown and LaTeX, and the canvas for plots. It computes no statistics."""
