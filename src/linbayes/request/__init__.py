"""The options, each declared once, and the frozen records of what a user asked for."""
