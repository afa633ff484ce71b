"""The library's messages, reworded to name the page's own boxes and tabs."""

import re
from dataclasses import replace

from linbayes import Finding
from linbayes.api.toolkit import Block, Facts, Grid, Paragraph
from linbayes.web.boxes import BOXES, OPTIONS

_PHRASES = {
    r"'[^']*linbayes-\w+[/\\]\w+[/\\]": "'",  # The visitor's folder on the server.
    r" \([a-z_]+=\w*( in Python)?\)|,? or [a-z_]+=\w* in Python": "",
    r"\S+=\S* in Python, or (--.+?) on the command line": r"\1",
    r"with --data FILE": "in the Update tab",
    r"\bsensitivity shows": "The Prior scale tab shows",
    r"\b(use|For|of|After) select\b": r"\1 Model averaging",
    r"use fit with the prior horseshoe": "choose the prior Horseshoe",
    r"^anova\b": "The table of Bayes factors",
    r"\b(use|Use|or|by) anova\b": r"\1 the Terms tab",
    r"with `test`, after a fit": "by the menu above",
    r"give it as by=": "choose it as “Series column”",
    r"\bwith show\b": "in the Show menu",
    r"--save-groups FILE or \S+\(\)|output= or --output": "the download",
    r"The full summary lists": "Full tables, below, lists",
    r"(--(\w+)) \. or --\2 ,": r"\1",
    r", or compare the formulas themselves, .*? does that": "",
}
_VALUE = r"'[^']*'|\d+\b|N\b|t\b|dmy,\ mdy\ or\ ymd"
_KEYWORD = "|".join([*(rf"{name}=(?!\S*\w)" for name in OPTIONS), *(name for name in OPTIONS if "_" in name)])
_OPTION = re.compile(
    rf"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)  # Users' own text is passed over.
    |(?:[Tt]he\ option\ )?--(?P<flag>[a-z-]+)(?:\ (?P<value>{_VALUE}))?
    |(?:[Tt]he\ option\ )?\b(?P<keyword>{_KEYWORD})(?!\w)""",
    re.VERBOSE,
)


def reworded(message: str) -> str:
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    return _OPTION.sub(_as_a_box, message)


def _as_a_box(found: re.Match[str]) -> str:
    name = (found["flag"] or found["keyword"] or "").replace("-", "_").removesuffix("=")
    if name not in OPTIONS:
        return found[0]
    box = f"“{BOXES[name].label.split(':')[0]}”"
    return f"{BOXES[name].choices.get(value, value)} in {box}" if (value := found["value"]) else box


def reworded_block(block: Block) -> Block:
    match block:
        case Finding():
            return replace(block, message=reworded(block.message))
        case Paragraph():
            return Paragraph(reworded(block.text))
        case Grid():
            return replace(block, notes=list(map(reworded, block.notes)))
    return Facts([(label, text if label == "Model" else reworded(text)) for label, text in block.lines])
