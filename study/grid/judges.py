"""`judge audit`, `judge estimate` and the figures of `judge run`, on simulated verdicts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, interval, intervals, studies
from study.trial import Alarm, Trial
from study.worlds.corners import CLUSTERED, Design
from study.worlds.ratings import CUTS, rate
from truegauge._analyses.judging import notes
from truegauge._analyses.judging.measuring import change_mean, score_mean
from truegauge._data.batch import Batch
from truegauge._options.groups import Intervals
from truegauge._stats import inclusion
from truegauge._stats.arrays import Floats

_AUTHORS = np.array(["other", "kin"])
_CODES = "first=1,second=0"  # numbers are read several times as fast as words
_FIGURES = (
    "judge_human_agreement",
    "human_human_agreement",
    "agreement_gap",
    "cohen_kappa",
    "spearman",
    "majority_agreement",
    "advantage_probability",
    "position_consistency",
    "first_position_rate",
    "length_excess",
    "own_family_excess",
)


@dataclass(frozen=True)
class Audited:
    """Length and family go with quality by `merit`. A `biased` judge also likes them, padding and the first slot."""

    design: Design
    pairs: bool
    merit: float = 0.8
    noise: float = 1.0
    raters: int = 2
    biased: bool = False
    top: float = 0.0  # how far quality lies toward one end of the scale

    def run(self, rng: np.random.Generator) -> tuple[tg.Result, float]:
        """With the range of people's ratings."""
        n, sides = self.design.size, 1 + self.pairs
        lengths, kin = rng.standard_normal((sides, n)), rng.integers(0, 2, (sides, n))
        traits = (lengths[0] - lengths[1]) / 2**0.5 + kin[0] - kin[1] if self.pairs else lengths[0] + kin[0] - 0.5
        quality = self.design.noise(rng) + self.merit * traits + self.top

        def say(opinion: Floats, noise: float) -> Any:
            opinion = opinion + noise * self.design.noise(rng)
            return (opinion > 0) * 1 if self.pairs else np.digitize(opinion, [-2, -0.7, 0.7, 2]) + 1

        seen, lean = quality + 1.2 * self.biased * traits, 0.5 * self.biased
        table = {f"human {at}": say(quality, 1.0) for at in range(self.raters)}
        options: dict[str, Any] = {"human": list(table), "verdict": "judge", "family": "kin"}
        options |= {"swapped": "again", "swapped_as": "item", "codes": _CODES} if self.pairs else {"padded": "again"}
        table |= {"judge": say(seen + lean * self.pairs, self.noise)}
        table |= {"again": say(seen - lean if self.pairs else seen + lean, self.noise)}
        for role, columns in (("response", np.rint(np.exp(6 + lengths / 2))), ("author", _AUTHORS[kin])):
            options[role] = [f"{role} {at}" for at in range(sides)]
            table |= zip(options[role], columns, strict=True)
        span = 1 if self.pairs else np.ptp([table[name] for name in options["human"]]) or 1
        return tg.judge.audit(table, **options, **self.design.columns(rng)), span

    @cached_property
    def truths(self) -> dict[str, float]:
        result, _ = replace(self, design=Design(150_000)).run(np.random.default_rng(0))
        truths = {x.metric: x.value for x in result.estimates if x.metric in _FIGURES and x.value is not None}
        return truths | ({} if self.pairs or self.biased else {"padding_gain": 0.0})

    def __call__(self, rng: np.random.Generator) -> Seen:
        result, span = self.run(rng)
        seen = alarms(result, "verbosity-bias", "self-preference", *["position-bias"] * self.pairs, due=self.biased)
        seen |= alarms(result, "brevity-bias", *["swap-suspect"] * self.pairs)
        if self.raters == 1:  # a steadier judge does lean further than people, and these say that the cause is unknown
            seen |= alarms(result, "length-confounded", "family-confounded", due=self.noise < 1)
        if (gap := self.truths.get("agreement_gap")) is not None:
            seen |= alarms(result, "judge-below-humans", due=gap < -0.05)
            seen["the judge passes"] = Alarm(result.verdict == "pass", gap > -0.05)
        # A miss is measured against the range that people used in these ratings, and everyone's is 4.
        truths, stretch = dict(self.truths), 1 if self.pairs else 4 / span
        for name, perfect in (("judge_human_agreement", 1), ("human_human_agreement", 1), ("agreement_gap", 0)):
            truths |= {name: perfect + stretch * (truths[name] - perfect)} if name in truths else {}
        return seen | intervals(result, truths, "few-clusters")


def _brief(rng: np.random.Generator) -> Seen:
    length, quality, *noise = rng.standard_normal((5, 200))
    first, second, judge = (rate((quality + x) / 2**0.5, "five") for x in (*noise[:2], noise[2] - length))
    table = {"a": first, "b": second, "judge": judge, "length": np.rint(np.exp(6 + length / 2))}
    return alarms(tg.judge.audit(table, verdict="judge", human=["a", "b"], response="length"), "brevity-bias", due=True)


def _guessing(rng: np.random.Generator) -> Seen:
    """People agree so little that a judge which guesses is within the tolerance."""
    opinions = np.array([[0.3], [0.3], [0]]) * rng.standard_normal(600) + rng.standard_normal((3, 600))
    table = dict(zip(("a", "b", "judge"), (opinions > 0) * 1, strict=True))
    result = tg.judge.audit(table, verdict="judge", human=["a", "b"], tolerance=0.1, codes=_CODES)
    return alarms(result, "judge-uninformative", due=True) | {"the judge passes": Alarm(result.verdict == "pass")}


@dataclass(frozen=True)
class Lengths:
    """The first response is the longer in the share `longer` of pairs, and the judge's liking for length levels off."""

    n: int
    longer: float

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats, Floats, Floats]:
        prompt, shift = rng.normal(0, 0.6, n), special.ndtri(self.longer) * 0.35 / 2**0.5
        first, second = np.exp(6.3 + prompt + rng.normal([[shift], [-shift]], 0.35, (2, n)))
        merit = -0.5 - 0.7 * prompt + rng.standard_normal(n)
        return first, second, special.expit(merit), special.expit(merit + 1.5 * np.tanh((first - second) / 400))

    @cached_property
    def truths(self) -> dict[str, float]:
        *_, fair, judged = self.draw(np.random.default_rng(0), 400_000)
        return {"length_controlled_win_rate": fair.mean(), "win_rate": judged.mean()}

    def __call__(self, rng: np.random.Generator) -> Seen:
        first, second, _, chance = self.draw(rng, self.n)
        table = {"judge": (rng.random(self.n) < chance) * 1, "a": first, "b": second}
        return intervals(
            tg.judge.audit(table, verdict="judge", response=["a", "b"], codes=_CODES),
            self.truths,
            "poor-length-overlap",
        )


@dataclass(frozen=True)
class Corrected:
    """People rate a few items. `unsure` makes low scores likelier to be rated, and `told` passes those chances on."""

    design: Design
    shape: str
    rho: float
    rated: int
    unsure: bool = False
    told: bool = True
    models: int = 1

    def __call__(self, rng: np.random.Generator) -> Seen:
        n, table, names = self.design.size, {}, "ab"[: self.models]
        for name in names:
            opinion = self.design.noise(rng)
            table[name] = rate(self.rho * opinion + (1 - self.rho**2) ** 0.5 * rng.standard_normal(n) - 0.2, self.shape)
            table[f"human {name}"] = rate(opinion, self.shape)
        chance = inclusion.probabilities(1 + 5.0 * self.unsure * (table["a"] < table["a"].max()), self.rated)
        rated = np.isin(np.arange(n), inclusion.draw(rng, chance, np.zeros(n, dtype=int)))
        humans = {f"human {name}": np.where(rated, table[f"human {name}"], np.nan) for name in names}
        options = self.design.columns(rng) | ({"probability": chance} if self.unsure and self.told else {})
        result = tg.judge.estimate(table | humans, verdict=list(names), human=list(humans), **options)
        seen = alarms(result, "unrepresentative-ratings", due=not self.told)
        cuts = np.array(CUTS[self.shape])
        truths = dict.fromkeys(("mean", "human_mean"), special.ndtr(-cuts).sum())
        truths |= {"judge_mean": special.ndtr(-cuts - 0.2).sum()} | ({"mean: b less a": 0.0} if self.models > 1 else {})
        return seen | (intervals(result, truths, "too-few-ratings", "few-clusters") if self.told else {})


def _run(design: Design, centre: float, bias: float, rng: np.random.Generator) -> Seen:
    """What `judge run` makes of a judge's scores from 1 to 5, with and without padding, and of its preferences."""
    batch, options, cuts = Batch(design.size, dict(design.columns(rng).items())), Intervals(), np.arange(1.5, 5)
    if batch.weight is not None:
        batch = batch.plus({"weight": batch.weight / batch.weight.mean()})
    opinion = centre + 0.95 * design.noise(rng) + (1 - 0.95**2) ** 0.5 * rng.standard_normal((2, design.size))
    plain, padded = np.digitize(opinion + np.array([[0], [bias]]), cuts) + 1.0
    wins = np.digitize(design.noise(rng), [-1.3, -0.5]) / 2
    seen = Seen()
    for name, values, limits, truth in (
        ("mean", plain, (1, 5), 1 + special.ndtr(centre - cuts).sum()),
        ("win_rate", wins, (0, 1), special.ndtr([1.3, 0.5]).mean()),
    ):
        measured = score_mean(name, "a", values, limits, batch, options)[0].models["a"]
        seen[name] = interval(measured.estimate(0.95, metric=name, subject="a"), truth)
    effect = change_mean("padding_effect", "a", padded - plain, 1, batch, options)
    (gain,) = effect.estimates(0.95, {})
    truth = (special.ndtr(centre + bias - cuts) - special.ndtr(centre - cuts)).sum()
    rang = notes.padding(effect, "judge", False, 0.95).code == "verbosity-bias"
    return seen | {"padding_effect": between(gain.low, gain.high, truth), "verbosity-bias": Alarm(rang, bias > 0)}


_AUDITS = {
    "ordinary, 200 pairs, a fair judge": Audited(Design(200), True),
    "30 scores, mostly the top one": Audited(Design(30), False, top=2.5),
    "300 scores, a steady judge, one rater": Audited(Design(300), False, noise=0.3, raters=1),
    "150 scores, unequal weights": Audited(Design(150, weights=1.0), False),
    "12 unequal clusters": Audited(CLUSTERED, False),
    "200 pairs, a biased judge": Audited(Design(200), True, merit=0.0, biased=True),
}
_LENGTHS = {
    "ordinary, win rate, 100 pairs": Lengths(100, 0.7),
    "win rate, 87% longer": Lengths(800, 0.87),
    "win rate, 98% longer": Lengths(800, 0.98),
}
_ESTIMATES = {
    "ordinary, 100 of 1,000 rated, two models": Corrected(Design(1000), "five", 0.8, 100, models=2),
    "30 rated, mostly the top grade": Corrected(Design(1000), "top-heavy", 0.7, 30),
    "60 rated, a class of 7%": Corrected(Design(1000), "rare", 0.95, 60),
    "unequal chances of being rated": Corrected(Design(1000), "top-heavy", 0.8, 60, unsure=True),
    "unequal chances, not declared": Corrected(Design(1000), "top-heavy", 0.8, 60, unsure=True, told=False),
    "12 unequal clusters": Corrected(CLUSTERED, "binary", 0.8, 100),
}
_RUNS = {
    "ordinary, 200 rows, a judge that likes padding": (Design(200), 3.5, 0.2),
    "25 rows, mostly the top score": (Design(25), 5.5, 0.0),
    "unequal weights": (Design(100, weights=1.0), 4.5, 0.0),
    "12 unequal clusters": (CLUSTERED, 3.5, 0.0),
}
_BIASES = ("verbosity-bias", "brevity-bias", "self-preference", "position-bias", "judge-below-humans")
_DOUBTS = ("swap-suspect", "length-confounded", "family-confounded")
_AUDIT, _ESTIMATE, _RUN = "judge audit", "judge estimate", "judge run"

TRIALS = [
    *(Trial(_AUDIT, corner, each, studies(_AUDIT, *_BIASES, *_DOUBTS)) for corner, each in _AUDITS.items()),
    Trial(_AUDIT, "600 pairs, a judge that guesses", _guessing, studies(_AUDIT, "judge-uninformative")),
    Trial(_AUDIT, "200 scores, a judge that likes brevity", _brief, studies(_AUDIT, "brevity-bias")),
    *(Trial(_AUDIT, corner, each, studies(_AUDIT, "poor-length-overlap")) for corner, each in _LENGTHS.items()),
    *(Trial(_ESTIMATE, x, each, studies(_ESTIMATE, "unrepresentative-ratings")) for x, each in _ESTIMATES.items()),
    *(
        Trial(_RUN, x, partial(_run, *each), studies(_RUN, "verbosity-bias", "padding-probe"))
        for x, each in _RUNS.items()
    ),
]
