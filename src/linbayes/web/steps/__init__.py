"""The steps of the page. Each has `panel`, which shows the analysis, and the actions of its own controls."""
