"""Writes the fits that a release must be able to open for ever, with the numbers that they gave.

Run `python -m tests.storage.kept_fits` once for each new format. It leaves the files that exist as they are.
"""

import json
from pathlib import Path

import linbayes as lb
from linbayes.storage.saved import FORMAT_VERSION

SHORT = {"iterations": 150, "chains": 2}
WAGE = "log(wage) ~ education + union"
FITS = {
    "exact": (
        "wages",
        "log(wage) ~ ns(experience, 3) + cut(education, c(0, 12, 20)) * union",
        {"prior": "weak"},
    ),
    "revised": ("schools", "score ~ hours + program", {}),
    "gibbs": ("wages", WAGE, {"sampler": "gibbs", "weights": "hours", **SHORT}),
    "robust": ("wages", WAGE, {"robust": True}),
    "absorbed": ("panel", "crime ~ law | state + year", {}),
    "clustered": ("panel", "crime ~ law | state + year", {"cluster": "state"}),
    "intercepts": ("schools", "score ~ hours + (1 | school)", {}),
    "slopes": ("schools", "score ~ hours + (hours | school)", SHORT),
    "crossed": ("panel", "crime ~ law + (1 | state) + (1 | year)", {"errors": "t(8)", **SHORT}),
    "sigma_by": ("wages", WAGE, {"sigma_by": "union"}),
    "sigma_by_sampled": ("wages", WAGE, {"sigma_by": "union + education", **SHORT}),
    "ar1": ("sales", "sales ~ price", {"errors": "ar1(year)"}),
    "censored": ("assay", "log(level) ~ dose", {"censored_below": 0, **SHORT}),
    "censored_groups": ("schools", "score ~ hours + (1 | school)", {"censored_above": 70, **SHORT}),
    "quantiles": ("wages", WAGE, {"quantile": [0.25, 0.75]}),
    "student": ("houses", "price ~ area", {"errors": "t", **SHORT}),
    "horseshoe": ("wages", WAGE, {"prior": "horseshoe", **SHORT}),
    "student_lasso": ("wages", WAGE, {"prior": "lasso", "errors": "t(5)", **SHORT}),
    "smooth": ("wages", "log(wage) ~ education + s(experience)", {}),
    "smooth_robust": ("wages", "log(wage) ~ education + s(experience)", {"robust": True}),
    "average": ("wages", "log(wage) ~ education + union * region + hours", None),
}
_EXACT_KEYS = "formula", "rows_used", "sampler", "seed", "priors"


def record_of(fit, new_row):
    """What no later release may change, except by Monte Carlo error where a prediction is from draws."""
    summary, predicted = fit.summary().to_dict(), fit.predict(new_row).to_dict()["predictions"][0]
    keys = "name", "mean", "low", "high", "revised_low", "revised_high"
    return {key: summary[key] for key in _EXACT_KEYS} | {
        "findings": [finding["code"] for finding in summary["findings"]],
        "parameters": [
            {key: row[key] for key in keys if row[key] is not None} for row in summary["parameters"]
        ],
        "new_row": new_row,
        "prediction": {
            key: value for key, value in predicted.items() if value and key.startswith(("mean", "q0"))
        },
    }


if __name__ == "__main__":
    (folder := Path(__file__).with_name(f"version_{FORMAT_VERSION}")).mkdir(exist_ok=True)
    for name, (example, formula, options) in FITS.items():
        if not (path := folder / f"{name}.linbayes").exists():
            data = lb.example_data(example)
            fit = (
                lb.select(formula, data, seed=1)
                if options is None
                else lb.fit(formula, data, seed=1, **options)
            )
            fit.save(path)
            record = record_of(fit, data.row(-1, named=True))
            path.with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
