"""What the rules chose when a model was built. A saved fit keeps it, so that new rules cannot change the fit."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from linbayes.model.model import Model
from linbayes.model.weak import WeakPrior


@dataclass(frozen=True)
class Decisions:
    """`build_model` follows these, if it is given them, in place of its own rules."""

    weak: WeakPrior | None
    """`None` if no coefficient has the weak prior."""
    aliased: tuple[int, ...] | None
    """The design columns that are left out. `None` asks for R's rule: of dependent columns, the last."""
    smooth_scales: tuple[float, ...] = ()
    """Of the default priors on the smooths' SDs."""

    @classmethod
    def of(cls, model: Model) -> "Decisions":
        """Those that made a model."""
        weak = next((each.weak for each in model.assignments if each.weak), None)
        return cls(
            weak, tuple(alias.column for alias in model.aliases), tuple(each.scale for each in model.smooths)
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any], columns: int) -> "Decisions":
        """The reverse of `to_dict`, for a design with so many columns. Damage raises a built-in error."""
        weak, aliased = record["weak"], record["aliased"]
        if weak is not None:
            weak = WeakPrior(**weak | {"steps": tuple(weak["steps"])})
            sizes = weak.width, weak.sigma_mean, *weak.steps
            sound = math.isfinite(weak.intercept_mean) and all(0 < size < math.inf for size in sizes)
            if not sound or len(weak.steps) != columns:
                raise ValueError("the weak prior does not match the design")
        if aliased is not None:
            aliased = tuple(map(range(columns).index, aliased))
        return cls(weak, aliased, tuple(map(float, record.get("smooth_scales", ()))))
