"""Any source of data as batches of named columns that can be read again."""
