"""The names of the months in the languages that Windows-1252 covers most often."""

_LANGUAGES = (
    "january february march april may june july august september october november december",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
)

MONTHS = {
    name[:size]: number
    for language in _LANGUAGES
    for number, name in enumerate(language.split(), 1)
    for size in (3, 4, 5, len(name))
} | {"mrz": 3, "mrt": 3}
"""Each month's number by its name in lower case, whole or cut short."""
del MONTHS["jui"]  # June or July.
