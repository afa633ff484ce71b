"""Text cells: recognising how a column writes its numbers and dates, and converting them."""
