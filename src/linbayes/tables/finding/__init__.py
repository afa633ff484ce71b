"""Finding the table among the rows of a text file or a sheet: its header, its footer and any totals."""
