"""`drift`: each column's distance, the classifier of all columns, and the model's re-weighted metric."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, found, intervals, studies, warns
from study.trial import Alarm, Trial
from study.worlds.corners import CLUSTERED, Design
from truegauge._stats.arrays import Array

_CUTS = np.array([-2.3, -1, 0, 1])  # the first category holds 1%


@dataclass(frozen=True)
class Columns:
    """A normal, a log-normal and a categorical column, each from a normal value that moves by `shift`."""

    before: Design
    after: Design
    shift: float = 0.0
    windows: int = 1

    def table(self, rng: np.random.Generator, design: Design, shift: float) -> dict[str, Array]:
        a, b, c = (design.noise(rng) + shift for _ in range(3))
        table = {"normal": a, "skewed": np.exp(b), "kind": np.digitize(c, _CUTS)}
        return table | ({"weight": design.columns(rng)["weight"]} if design.weights else {})

    def __call__(self, rng: np.random.Generator) -> Seen:
        before, after = self.table(rng, self.before, 0.0), self.table(rng, self.after, self.shift)
        roles: dict[str, Any] = {"weight": "weight"} if "weight" in before else {}
        if self.before.cluster is not None and self.after.cluster is not None:
            before["user"], after["user"], roles = self.before.cluster, self.after.cluster + 100, {"cluster": "user"}
        if self.windows > 1:
            after["day"], roles = np.arange(self.after.size) % self.windows, {"time": "day", "window": 1}
        result = tg.drift(before, after, no_joint=True, categorical="kind", **roles)
        p, q = (np.diff(special.ndtr(np.r_[-np.inf, _CUTS, np.inf] - x)) for x in (0, self.shift))
        truths = {
            "ks: normal": 2 * special.ndtr(self.shift / 2) - 1,
            "wasserstein: normal": self.shift,
            "wasserstein: skewed": math.exp(0.5) * math.expm1(self.shift),
            "total_variation: kind": abs(p - q).sum() / 2,
            "psi: kind": ((p - q) * np.log(p / q)).sum(),
        }
        seen = alarms(result, "drift", due=self.shift > 0)
        return seen | intervals(result, truths if self.windows == 1 else {}, "unreliable-interval")


def _many(rng: np.random.Generator) -> Seen:
    """Counts, many of them tied or missing."""
    tables = [
        {f"x{at}": np.where(rng.random(200) < 0.03, np.nan, rng.poisson(0.2 * 2**at, 200)) for at in range(8)}
        for _ in range(2)
    ]
    return alarms(tg.drift(*tables, no_joint=True), "drift")


def _gaps(design: Design, before: float, after: float, rng: np.random.Generator) -> Seen:
    """A column's share of missing values, in the reference and now."""
    tables = [
        {"x": np.where(special.ndtr(design.noise(rng)) < rate, np.nan, design.noise(rng))}
        | {name: each + 100 * at for name, each in design.columns(rng).items()}
        for at, rate in enumerate((before, after))
    ]
    roles: dict[str, Any] = {name: name for name in tables[0] if name != "x"}
    result = tg.drift(*tables, no_joint=True, **roles)
    return intervals(result, {"missing_rate_change": after - before}, "unreliable-interval")


def _categories(new: float, rng: np.random.Generator) -> Seen:
    """Rare categories come and go by chance. The commonest may give the share `new` of all rows to a new one."""
    before, after = rng.geometric(0.3, (2, 300))
    after[(after == 1) & (rng.random(300) < new / 0.3)] = 0
    result = tg.drift({"kind": before}, {"kind": after}, categorical="kind")
    return {
        "new-category": Alarm(warns(result, "new-category"), new > 0),
        "lost-category": Alarm(warns(result, "lost-category")),
    }


def _table(rng: np.random.Generator, n: int, mean: float, slope: float = 1.5) -> dict[str, Array]:
    """About 5% are positive. The model is right where x is below 0, and ever noisier above."""
    x, signal, noise = rng.standard_normal((3, n))
    label = (rng.random(n) < special.expit(-3.8 + slope * signal)) * 1
    return {"x": x + mean, "y": label, "p": special.expit(-3.8 + signal + noise * np.maximum(x + mean, 0))}


@cache
def _auc(mean: float) -> float:
    table = _table(np.random.default_rng(0), 2_000_000, mean)
    ranks, positives = np.flatnonzero(table["y"][np.argsort(table["p"])]), int(table["y"].sum())
    return float(ranks.mean() - (positives - 1) / 2) / (2_000_000 - positives)


def _parts(metric: str, before: float, after: float) -> dict[str, float]:
    """Only the mix of inputs has changed."""
    return {
        f"{metric}: reweighted": after,
        f"{metric}: reweighted less reference": after - before,
        f"{metric}: current less reweighted": 0.0,
        f"{metric}: current less reference": after - before,
    }


def _shifted(rng: np.random.Generator) -> Seen:
    tables = _table(rng, 600, 0.0), _table(rng, 600, 0.8)
    result = tg.drift(*tables, label="y", prediction="p", metric="roc_auc", seed=int(rng.integers(2**31)))
    seen = intervals(result, _parts("roc_auc", _auc(0.0), _auc(0.8)), "unreliable-interval")
    return seen | {"the classifier rings": Alarm(found(result, "joint-drift"), due=True)}


def _unchanged(rng: np.random.Generator) -> Seen:
    before, after = (
        {"x": x, "right": (rng.random(80) < special.ndtr(1 - x)) * 1} for x in rng.standard_normal((2, 80))
    )
    result = tg.drift(before, after, prediction="right", metric="mean", seed=int(rng.integers(2**31)))
    rate = special.ndtr(0.5**0.5)
    truths = _parts("mean", rate, rate) | {"classifier_auc": 0.5, "joint_variation_lower_bound": 0.0}
    return intervals(result, truths, "unreliable-interval") | alarms(result, "drift", "model-degraded")


def _versions(rng: np.random.Generator) -> Seen:
    """The current table keeps half of the reference's rows."""
    rows = rng.standard_normal((2, 180))
    before, after = ({"a": a, "b": b} for a, b in (rows[:, :120], rows[:, 60:]))
    result = tg.drift(before, after, seed=int(rng.integers(2**31)))
    seen = intervals(result, {"classifier_auc": 0.5}, "unreliable-interval") | alarms(result, "drift")
    return seen | alarms(result, "shared-rows", due=True)


def _degraded(rng: np.random.Generator) -> Seen:
    tables = [{"x": rng.standard_normal(500), "right": (rng.random(500) < rate) * 1} for rate in (0.8, 0.7)]
    result = tg.drift(*tables, prediction="right", metric="mean", no_joint=True)
    return alarms(result, "model-degraded", due=True) | intervals(result, {"mean: current less reference": -0.1})


_COLUMNS = {
    "ordinary, 500 rows a side, a shift of 0.3": Columns(Design(500), Design(500), 0.3),
    "25 rows a side, a shift of 1": Columns(Design(25), Design(25), 1.0),
    "2,000 rows against 30": Columns(Design(2000), Design(30)),
    "unequal weights": Columns(Design(1000, weights=1.0), Design(1000, weights=1.0)),
    "12 unequal clusters a side": Columns(CLUSTERED, CLUSTERED),
    "4 windows of 50 rows": Columns(Design(200), Design(200), windows=4),
}
_NOVEL = studies("drift", "new-category", "lost-category")
_DRIFT = studies("drift", "drift")

TRIALS = [
    *(Trial("drift", corner, each, _DRIFT) for corner, each in _COLUMNS.items()),
    Trial("drift", "a long tail of categories", partial(_categories, 0.0), _NOVEL),
    Trial("drift", "a new category of 5%", partial(_categories, 0.05), _NOVEL),
    Trial("drift", "8 columns with ties and gaps", _many, _DRIFT),
    Trial("drift", "gaps rise from 2% to 8% of 100 rows", partial(_gaps, Design(100), 0.02, 0.08), _DRIFT[:1]),
    Trial("drift", "gaps in 12 unequal clusters a side", partial(_gaps, CLUSTERED, 0.1, 0.2), _DRIFT[:1]),
    Trial("drift", "a model, 80 unchanged rows", _unchanged, studies("drift", "drift", "model-degraded")),
    Trial("drift", "two versions that share half their rows", _versions, studies("drift", "drift", "shared-rows")),
    Trial("drift", "a model, shifted inputs, 5% positive", _shifted, studies("drift", "joint-drift")),
    Trial("drift", "a model that loses 10 points", _degraded, studies("drift", "model-degraded")),
]
