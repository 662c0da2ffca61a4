"""`leaderboard` and `pareto`. Near ties are the hardest case for ranks: any pair in the wrong order is a miss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, interval, intervals, studies
from study.trial import Alarm, Trial
from study.worlds.corners import CLUSTERED, Design
from truegauge._analyses.leaderboards import signs
from truegauge._analyses.leaderboards.board import Board
from truegauge._stats.ranks import Field

NAMES = [f"m{at:02}" for at in range(20)]


def _ranks(result: tg.Result, apart: bool) -> Seen:
    """The true order is that of the names."""
    rows = sorted(result.tables["leaderboard"], key=lambda row: row["model"])
    missed = any(not row["rank_low"] <= rank <= row["rank_high"] for rank, row in enumerate(rows, 1))
    seen: Seen = {"any true rank is outside its interval": Alarm(missed)}
    return seen | ({"the worst is not tied for first": Alarm(rows[-1]["rank_low"] > 1, due=True)} if apart else {})


@dataclass(frozen=True)
class Items:
    """Six models pass an item with the chance `rate`, less up to `gap`. Or half have `skewed` scores."""

    design: Design
    rate: float = 0.75
    gap: float = 0.0
    skewed: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        shared, table = self.design.noise(rng), {}
        for at, name in enumerate(NAMES[:6]):
            z = (shared + self.design.noise(rng)) / 2**0.5
            skewed = np.exp(z) - np.exp(0.5) if at % 2 == 0 else z
            table[name] = skewed if self.skewed else special.ndtr(z) < self.rate - self.gap * at / 5
        result = tg.leaderboard(table, prediction=list(table), **self.design.columns(rng))
        own = intervals(result, {"mean: m00": 0.0 if self.skewed else self.rate}, "unreliable-interval")
        return _ranks(result, self.gap > 0) | {"a model's score": own["mean: m00"]}


def _votes(votes: int, prompts: int, gap: float, rng: np.random.Generator) -> Seen:
    """Each prompt suits some models. That is added to the chance, so the strengths over all prompts stay true."""
    skill, names = np.linspace(gap, 0, 5), np.array(NAMES)
    left, prompt = rng.integers(0, 5, votes), rng.integers(0, prompts or 1, votes)
    right, suits = (left + rng.integers(1, 5, votes)) % 5, rng.uniform(-0.1, 0.1, (prompts or 1, 5)) * bool(prompts)
    chance = special.expit(skill[left] - skill[right]) + suits[prompt, left] - suits[prompt, right]
    won = np.where(rng.random(votes) < 0.2, "tie", np.where(rng.random(votes) < (chance - 0.1) / 0.8, "left", "right"))
    table: dict[str, Any] = {"left": names[left], "right": names[right], "winner": won}
    table |= {"cluster": prompt} if prompts else {}
    roles: dict[str, Any] = {name: name for name in table}
    if gap:
        table |= {side: rng.integers(100, 900, votes) for side in "ab"}
        roles["response"] = ["a", "b"]
    result = tg.leaderboard(table, **roles)
    seen = _ranks(result, gap > 0) | intervals(result, {"length_effect": 0.0} if gap else {})
    return seen | {"strength": interval(result.estimate("strength", "m00"), special.softmax(skill)[0])}


def _published(rng: np.random.Generator) -> Seen:
    n = np.tile([30, 3000], 5)
    table = {"name": NAMES[:10], "score": rng.binomial(n, 0.9) / n, "n": n}
    result = tg.leaderboard(table, name="name", score="score", size="n")
    return _ranks(result, False) | {"a model's score": interval(result.estimate("score", "m00"), 0.9)}


def _fresh(models: int, shortfall: float, rng: np.random.Generator) -> Seen:
    old = rng.uniform(0.82, 0.97, models)
    new = 1.6 * old - 0.65 + rng.normal(0, 0.004, models) - shortfall * (np.arange(models) == 0)
    table = {"name": NAMES[:models], "old": rng.binomial(10_000, old) / 10_000, "new": rng.binomial(2000, new) / 2000}
    result = tg.leaderboard(table, name="name", score="old", size=10_000, fresh="new", fresh_size=2000)
    truths = {"mean_drop": (old - new).mean(), "drop: m00": old[0] - new[0], "slope": 1.6, "intercept": -0.65}
    truths["fresh_score: m00"] = new[0]
    return alarms(result, "below-trend", due=shortfall > 0) | ({} if shortfall else intervals(result, truths))


def _jumps(models: int, erratic: float, jump: float, rng: np.random.Generator) -> Seen:
    """On five benchmarks, of which the first scatters the models `erratic` times as much as the rest."""
    skill, names, boards = rng.normal(0, 0.4, models), NAMES[:models], []
    for at, n in enumerate([1000, 200, 500, 1000, 5000]):
        latent = skill + 0.4 * (at - 2) + rng.normal(0, 0.06 * (erratic if at == 0 else 1), models)
        latent[0] += jump * (at == 2)
        shares = rng.binomial(n, special.ndtr(latent)) / n
        field = Field(shares, shares * (1 - shares) / n, np.full(models, np.inf), trials=np.full(models, n))
        boards.append(Board(f"b{at}", "score", "higher", names, [], field, [n] * models, limits=(0.0, 1.0)))
    named = {(row["model"], row["benchmark"]) for row in signs.jumps(boards, names, 0.95)[0]}
    return {"isolated-jump": Alarm(("m00", "b2") in named if jump else bool(named), jump > 0)}


def _frontier(n: int, gap: float, rng: np.random.Generator) -> Seen:
    """Each dearer model is better by a hair, and so on the frontier, but for the dearest, which is worse by `gap`."""
    rates = 0.85 - gap * (np.arange(6) == 5)
    table = {"name": NAMES[:6], "quality": rng.binomial(n, rates) / n, "cost": np.arange(1.0, 7)}
    rule = {} if gap else {"require": "quality>=0.85"}
    options = {"name": "name", "maximize": "quality", "minimize": "cost", "size": f"quality={n}"}
    result = tg.pareto(table, **options, **rule)
    own = result.estimate("quality", "m00")
    seen: Seen = {"an objective": between(own.low, own.high, 0.85)}
    sure = [row["name"] for row in result.tables.get("dominated", []) if row["sure"]]
    seen["surely dominated"] = Alarm("m05" in sure if gap else bool(sure), gap > 0)
    return seen | ({} if gap else {"a constraint that is just met is decided": Alarm(result.verdict != "inconclusive")})


_ITEMS = {
    "ordinary, 300 items": Items(Design(300), gap=0.15),
    "25 items, near ties": Items(Design(25)),
    "200 items, 2% errors": Items(Design(200), 0.98),
    "100 items, skewed scores": Items(Design(100), skewed=True),
    "unequal weights": Items(Design(200, weights=1.0)),
    "12 unequal clusters": Items(CLUSTERED),
}
_JUMPS = {
    "ordinary, 20 models on 5 benchmarks": (20, 1.0, 0.0),
    "20 models, one erratic benchmark": (20, 5.0, 0.0),
    "4 models on 5 benchmarks": (4, 1.0, 0.0),
    "4 models, one erratic benchmark": (4, 5.0, 0.0),
    "6 models, one erratic benchmark": (6, 5.0, 0.0),
    "20 models, one jump": (20, 1.0, 0.8),
    "5 models, one jump": (5, 1.0, 0.8),
}
_BOARD = studies("leaderboard")
_TREND = studies("leaderboard", "below-trend")

TRIALS = [
    *(Trial("leaderboard", corner, each, _BOARD) for corner, each in _ITEMS.items()),
    Trial("leaderboard", "ordinary, 600 votes, with lengths", partial(_votes, 600, 0, 0.8), _BOARD),
    Trial("leaderboard", "600 votes on 8 prompts, near ties", partial(_votes, 600, 8, 0.0), _BOARD),
    Trial("leaderboard", "published scores of 30 and 3,000 items", _published, _BOARD),
    Trial("leaderboard", "a fresh test set, 6 models", partial(_fresh, 6, 0.0), _TREND),
    Trial("leaderboard", "a fresh test set, one of 15 overfitted", partial(_fresh, 15, 0.06), _TREND),
    *(Trial("leaderboard", x, partial(_jumps, *y), studies("leaderboard", "isolated-jump")) for x, y in _JUMPS.items()),
    Trial("pareto", "40 items, near ties", partial(_frontier, 40, 0.0), studies("pareto", "requirement-broken")),
    Trial(
        "pareto",
        "ordinary, 500 items, one dominated",
        partial(_frontier, 500, 0.1),
        studies("pareto", "frontier-uncertain"),
    ),
]
