"""What an interface needs to declare options, lay out results and write files. It imports nothing heavy."""
# All that is imported here is exported.
# ruff: noqa: F401
# mypy: implicit-reexport

from linbayes.core.checking import checked_level, require_choice, several
from linbayes.core.dialect import speaking
from linbayes.core.files import (
    passing_inputs,
    replacing,
    require_separate_files,
    writable_folder,
    write_files,
)
from linbayes.core.limits import UPLOAD_MEGABYTES
from linbayes.core.progress import Progress, silent
from linbayes.core.wording import counted, figure, listed, quoted, suggestion
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.render.frames import table_path
from linbayes.render.html import STYLE, as_html
from linbayes.render.text import WIDTH, as_text
from linbayes.request.option import Option, declared
