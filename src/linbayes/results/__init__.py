"""Results to records: summaries, prediction, leave-one-out, comparison and checks."""
