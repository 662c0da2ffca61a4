"""`agreement`, on simulated ratings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, intervals, name_of, studies
from study.trial import Trial
from study.worlds.corners import CLUSTERED, Design
from study.worlds.ratings import CUTS, rate

_POPULATION = Design(200_000)
_FLOOR = 0.667


@dataclass(frozen=True)
class Raters:
    """Each rater sees an item's quality through noise, which leaves the share `rho`. The last may be `careless`."""

    design: Design
    shape: str
    rho: float
    raters: int = 3
    careless: bool = False

    def run(self, rng: np.random.Generator) -> tg.Result:
        quality, names = self.design.noise(rng), list("abcde"[: self.raters])
        kept = [self.rho] * (self.raters - 1) + [self.rho / 4 if self.careless else self.rho]
        latent = [x**0.5 * quality + (1 - x) ** 0.5 * rng.standard_normal(self.design.size) for x in kept]
        table = {name: rate(each, self.shape) for name, each in zip(names, latent, strict=True)}
        options: dict[str, Any] = {"scale": "interval"}
        if cuts := CUTS.get(self.shape):
            options = {"scale": "nominal"} if len(cuts) == 1 else {"scale": "ordinal", "weighting": "quadratic"}
        return tg.agreement(table, rater=names, **options, **self.design.columns(rng))

    @cached_property
    def truths(self) -> dict[str, float]:
        result = replace(self, design=_POPULATION).run(np.random.default_rng(0))
        wanted = [x for x in result.estimates if x.subject in ("all raters", "a and b")]
        return {x.metric if x.subject == "all raters" else name_of(x): x.value for x in wanted if x.value is not None}

    def __call__(self, rng: np.random.Generator) -> Seen:
        result, seen = self.run(rng), Seen()
        if self.raters > 2:
            seen = alarms(result, "rater-apart", due=self.careless)
        low = self.truths["krippendorff_alpha"] < _FLOOR
        seen |= alarms(result, "low-agreement", due=low)
        return seen | ({} if self.careless else intervals(result, self.truths, "few-clusters"))


def _repeated(design: Design, raters: int, rng: np.random.Generator) -> Seen:
    """Each rater rates each item twice. A fifth of the items are so unclear that every rating is a coin toss."""
    unclear = design.noise(rng, 0.5) < special.ndtri(0.2)
    item = np.tile(np.arange(design.size), 2 * raters)
    said = np.where(unclear[item], rng.integers(0, 2, len(item)), item % 2)
    table = {"id": item, "rater": np.arange(len(item)) // design.size % raters, "rating": said}
    table |= {name: each[item] for name, each in design.columns(rng).items()}
    roles: dict[str, Any] = {name: name for name in table}
    return intervals(tg.agreement(table, **roles, metric="raw_agreement"), {"self_agreement": 0.9}, "few-clusters")


_REPEATS = {
    "ordinary, 100 items rated twice by one rater": (Design(100), 1),
    "60 items rated twice by five raters": (Design(60), 5),
    "repeats in 12 unequal clusters": (CLUSTERED, 2),
}
_CORNERS = {
    "ordinary, 200 items, five grades": Raters(Design(200), "five", 0.85),
    "ordinary, 100 items, poor agreement": Raters(Design(100), "five", 0.55),
    "30 items, agreement just above the floor": Raters(Design(30), "five", 0.745),
    "20 items, five grades": Raters(Design(20), "five", 0.8),
    "60 items, a class of 7%": Raters(Design(60), "rare", 0.8, 2),
    "40 items, mostly the top grade": Raters(Design(40), "top-heavy", 0.8),
    "50 items, heavy-tailed scores": Raters(Design(50), "skewed", 0.85, 2),
    "12 unequal clusters": Raters(CLUSTERED, "five", 0.8),
    "a careless rater": Raters(Design(100), "five", 0.8, 4, careless=True),
}

TRIALS = [
    Trial("agreement", corner, each, studies("agreement", "low-agreement", "rater-apart"))
    for corner, each in _CORNERS.items()
] + [Trial("agreement", corner, partial(_repeated, *each), studies("agreement")) for corner, each in _REPEATS.items()]
