"""The tabs of the Results step. Each has `panel`, and may have `repeating`, the lines that give what it shows."""
