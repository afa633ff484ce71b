"""The command that gives a Bayes factor for each term."""

from typing import Annotated

import linbayes as lb
from linbayes.api.keywords import AnovaOptions, Checks, EffectScale, Scheduler
from linbayes.cli.command import argument
from linbayes.cli.fit import Data
from linbayes.cli.printing import Printer


def anova(
    data: Data,
    formula: Annotated[str, argument("FORMULA", 'Such as "y ~ a * b + (1 | subject)".')],
    options: AnovaOptions,
    printer: Printer,
    scale: EffectScale = 0.5,
    checks: Checks = True,
    scheduler: Scheduler = None,
) -> None:
    """Give a Bayes factor for each term of a formula, also for repeated measures."""
    printer.print(lb.anova(formula, data, scale=scale, checks=checks, scheduler=scheduler, **options))
