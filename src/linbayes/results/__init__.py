"""What can be asked of a posterior. Each file holds one result: its record, its tables and its JSON."""
