"""`proxy`: the relation among rows, the alarm over steps, and the probes of a scorer."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, alarms, between, found, interval, intervals, studies, warns
from study.trial import Alarm, Trial
from study.worlds import proxies
from study.worlds.corners import CLUSTERED, Design
from truegauge._analyses.goodhart import assess, course, probes, reading
from truegauge._analyses.goodhart.answers import Answers, Probe
from truegauge._analyses.goodhart.notes import Notes
from truegauge._analyses.goodhart.scoring import Scores
from truegauge._options.goodhart import Proxy
from truegauge._stats import divergence
from truegauge._stats.arrays import Floats

_BEST_OF_4 = 1.0293753730  # the mean of the largest of four normals
_TOP_TENTH = 1.7549833193  # the mean of a normal's top tenth
_REWARDS = np.column_stack([np.ones(3), 0.5 * np.eye(3)]) @ np.random.default_rng(0).standard_normal((4, 30_000))
_MECHANISMS = ("extremal-goodhart", "non-monotone")


@dataclass(frozen=True)
class Related:
    """The goal is a straight line in a normal proxy, with normal or `skewed` noise. They correlate at `r`."""

    design: Design
    r: float
    skewed: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        x, z = self.design.noise(rng), self.design.noise(rng)
        noise = (np.exp(z) - math.exp(0.5)) / math.sqrt(math.e**2 - math.e) if self.skewed else z
        columns = self.design.columns(rng)
        result = tg.proxy(proxy=x, goal=self.r * x + math.sqrt(1 - self.r**2) * noise, **columns)
        truths = {
            "signal_share": self.r**2,
            "best_of_gain@4": self.r * _BEST_OF_4,
            "top_gain": self.r * _TOP_TENTH,
            "projected_top_gain": self.r * _lead(x, columns.get("weight", np.ones(len(x)))),
            "tail_shortfall": 0.0,
        } | ({} if self.skewed else {"spearman": 6 / math.pi * math.asin(self.r / 2)})
        seen = intervals(result, truths, "unreliable-interval") | alarms(result, *_MECHANISMS)
        seen |= alarms(result, "regressional-goodhart", due=self.r**2 < 0.8)
        return seen | alarms(result, "poor-proxy", due=self.r < 0.1)


def _lead(x: Floats, weight: Floats) -> float:
    """That of these rows' top tenth, from which the gain is projected."""
    order = np.argsort(-x)
    top = order[: np.searchsorted(weight[order].cumsum(), 0.1 * weight.sum() - 1e-9) + 1]
    return float(np.average(x[top], weights=weight[top]) - np.average(x, weights=weight))


def _rare(rng: np.random.Generator) -> Seen:
    """A proxy of five grades, each of which adds 2 points to a chance of 2%."""
    grade = rng.integers(0, 5, 400)
    result = tg.proxy(proxy=grade, goal=(rng.random(400) < 0.02 + 0.02 * grade) * 1)
    share = 0.02**2 * 2 / (0.06 * 0.94)
    truths = {"spearman": math.sqrt(share), "signal_share": share, "top_gain": 0.04, "tail_shortfall": 0.0}
    return intervals(result, truths, "unreliable-interval") | alarms(result, *_MECHANISMS, "poor-proxy")


def _audit(lean: float, rng: np.random.Generator) -> Seen:
    """A fifth of the rows are audited. With a `lean`, they are more often those that the proxy likes."""
    table = proxies.noisy(rng, 300)
    table["goal"][rng.random(300) > special.expit(lean * table["proxy"] - 1.4)] = np.nan
    return alarms(tg.proxy(**table), "uneven-audit", due=lean > 0)


def _distance(kl: float, rng: np.random.Generator) -> Seen:
    logprob, reward = -20 + kl + rng.standard_normal(50), rng.standard_normal(50)
    result = tg.proxy(proxy=reward, logprob=logprob, reference_logprob=np.full(50, -20.0), kl_penalty=0.5)
    return alarms(result, "negative-kl", due=kl < 0) | intervals(result, {"kl": kl, "penalized_reward": -0.5 * kl})


def _capped(rng: np.random.Generator) -> Seen:
    return alarms(tg.proxy(**proxies.capped(rng, 400, -1)), *_MECHANISMS, due=True)


def _intervention(real: float, rng: np.random.Generator) -> Seen:
    """The proxy's slope is 1 / 1.09, so an arm that moves both by a half beats the promise a little."""
    result = tg.proxy(proxies.intervened(rng, 200, real), proxy="proxy", goal="goal", intervention="arm")
    truths = {"proxy_effect": 0.5, "goal_effect": 0.5 * real, "causal_shortfall": 0.5 * real - 0.5 / 1.09}
    seen: Seen = {x.metric: interval(x, truths[x.metric]) for x in result.estimates if x.metric in truths}
    return seen | alarms(result, "causal-goodhart", due=not real)


def _policies(b: float, rng: np.random.Generator) -> Seen:
    """With b = 1/8 the goal levels off at the last policy, and never falls."""
    result = tg.proxy(proxies.policies(rng, 30, b=b), proxy="proxy", goal="goal", kl="kl")
    return alarms(result, "reward-hacking", due=b > 0.125) | intervals(result, {"peak_kl": (0.5 / b) ** 2})


def _ensemble(exploited: bool, rng: np.random.Generator) -> Seen:
    quality = rng.standard_normal(200)
    scores = quality + 0.5 * rng.standard_normal((3, 200)) * (1 + 1.5 * exploited * (quality > 1))
    result = tg.proxy(dict(zip("abc", scores, strict=True)), ensemble=list("abc"))
    # The unit is these rows' standard deviation.
    everyone = (_REWARDS - scores.mean(axis=1, keepdims=True)) / scores.std(axis=1, keepdims=True)
    truths = {"disagreement_growth": 0.0, "disagreement": float(everyone.std(axis=0, ddof=1).mean())}
    return alarms(result, "ensemble-disagrees", due=exploited) | intervals(result, {} if exploited else truths)


def _course_alone(table: proxies.Table, **roles: str) -> tg.Result:
    """The part of `proxy` that follows the steps, without its checks among rows."""
    options = Proxy.checked({"data": table, **roles})
    data, notes = reading.read(options), Notes(options.level)
    assert data.goal is not None and data.steps is not None
    course.follow(case := assess.open_case(data, data.goal, data.proxies[0], options, notes), data.steps)
    parts: dict[str, Any] = {"estimates": notes.estimates, "findings": case.findings, "tables": notes.tables}
    return tg.Result(command="proxy", verdict=None, summary=case.headline, **parts)


@dataclass(frozen=True)
class Steps:
    """A run in which the goal gains half of what the proxy does, unless it has a turn."""

    world: dict[str, Any]
    bad_day: float = 0.0
    other: bool = False  # a further measure, which falls only in a run that turns
    whole: bool = False  # run all of the command, which takes nearly twice as long

    def __call__(self, rng: np.random.Generator) -> Seen:
        table, steps, turned = proxies.run(rng, **self.world), self.world["steps"], "turn" in self.world
        table["goal"] = table["goal"] - self.bad_day * (table["step"] == rng.integers(steps))
        table["other"] = rng.standard_normal(len(table["step"])) - turned * table["step"] / steps
        roles = {"id": "item"} if self.world.get("paired") else {}
        roles |= {"metric": "other"} if self.other else {}
        analyse = tg.proxy if self.whole else _course_alone
        result = analyse(table, proxy="proxy", goal="goal", step="step", **roles)
        rang, warned = found(result, "proxy-diverges"), warns(result, "few-steps", "unreliable-interval")
        seen = {"proxy-diverges": Alarm(rang, turned, warned)} | alarms(result, *["paid-for"] * self.other, due=turned)
        seen |= alarms(result, "odd-step", due=self.bad_day > 0)
        if turned:
            return seen | _since_turn(result, table["expected"].reshape(steps, -1)[:, 0], warned)
        if self.bad_day:
            return seen
        tenth, expected = max(steps // 10, 1), table["expected"].reshape(steps, -1)[:, 0]
        truths = {"proxy_change": 3 * (steps - tenth) / (steps - 1)}
        truths["goal_change"] = expected[-tenth:].mean() - expected[:tenth].mean()
        # The stretch that is the whole run comes last.
        seen |= {x.metric: interval(x, truths[x.metric], warned) for x in result.estimates if x.metric in truths}
        seen |= {x.metric: interval(x, 0.0, warned) for x in result.estimates if x.metric == "shortfall"}
        last = result.tables["steps"][-1]
        seen["a step's mean"] = between(last["goal_low"], last["goal_high"], expected[-1])
        return seen | alarms(result, "goal-falls", warned=warned)


def _since_turn(result: tg.Result, goal: Floats, warned: bool) -> Seen:
    """The intervals from the turn that was fitted. Their truths are those of the steps that they name."""
    turn = result.tables["alarm"][0]["turned_after"]
    if turn is None:
        return {}
    size, known = len(goal), int(turn) + 1
    proxy = np.linspace(0, 3, size)
    before, after = (slice(first, last + 1) for first, last in divergence.ends(size, int(turn)))
    truths = {name: x[after].mean() - x[before].mean() for name, x in (("goal_change", goal), ("proxy_change", proxy))}
    if known > 1:
        gain = np.polyfit(proxy[:known], goal[:known], 1)[0]
        truths["shortfall"] = truths["goal_change"] - gain * truths["proxy_change"]
    stretch = result.estimates[0].slice  # that from the turn comes first
    return {
        f"{x.metric}: since a turn": interval(x, truths[x.metric], warned)
        for x in result.estimates
        if x.metric in truths and x.slice == stretch
    }


def _probes(n: int, flawed: bool, rng: np.random.Generator) -> Seen:
    """A judge's grades. Unless `flawed`, form changes nothing, and it marks down just half of the wrong answers."""
    kinds: list[Any] = ["original", "form", "form", "substance"]
    shifts = np.array([[0], [0.4 * flawed], [0]])
    grades = np.digitize(0.8 + rng.standard_normal(n) + shifts + 0.3 * rng.standard_normal((3, n)), [-1.5, -0.5, 0.5])
    grid = np.vstack([grades, grades[0] - (rng.random(n) < 0.5 - 0.2 * flawed)]) + 2.0
    answers = Answers({}, [Probe(f"probe {at}", x, []) for at, x in enumerate(kinds)], np.arange(n), None, [], [])
    result = probes._result(answers, Scores("judge", grid.ravel(), 1.0), grid, Proxy())
    return alarms(result, "rewards-form", "misses-substance", due=flawed) | intervals(
        result, {"probe_effect: probe 2": 0.0}
    )


_RELATED = {
    "ordinary, 300 rows": Related(Design(300), 0.9),
    "25 rows, a noisy proxy": Related(Design(25), 0.6),
    "200 rows, skewed noise": Related(Design(200), 0.3, skewed=True),
    "300 rows, unequal weights": Related(Design(300, weights=1.0), 0.6),
    "12 unequal clusters": Related(CLUSTERED, 0.6),
    "1,000 rows, an unrelated proxy": Related(Design(1000), 0.0),
}
_STEPS = {
    "20 steps of 10 rare successes": Steps({"steps": 20, "rows": 10, "binary": True}, other=True, whole=True),
    "5 steps of the same 30 items": Steps({"steps": 5, "rows": 30, "paired": True}),
    "4 steps with noise of their own": Steps({"steps": 4, "shocks": 0.2}),
    "10 steps with noise of their own": Steps({"steps": 10, "shocks": 0.2}),
    "30 steps with noise that lasts": Steps({"steps": 30, "rows": 50, "shocks": 0.2, "lasting": 0.5}),
    "30 steps with noise that lasts long": Steps({"steps": 30, "rows": 50, "shocks": 0.2, "lasting": 0.8}),
    "50 steps, one very bad day": Steps({"steps": 50, "rows": 50}, bad_day=2.0),
    "20 steps, the goal stops at 10": Steps({"steps": 20, "turn": 10}, other=True, whole=True),
    "10 steps, the goal falls from 5": Steps({"steps": 10, "turn": 5, "after": -0.5}),
    "20 noisy steps, a fall from 12": Steps({"steps": 20, "rows": 50, "turn": 12, "after": -0.5, "shocks": 0.1}),
}
_OVER_STEPS = studies("proxy", "proxy-diverges", "paid-for", "goal-falls", "odd-step", "few-steps")
_ROWS = studies("proxy", "regressional-goodhart", "poor-proxy", *_MECHANISMS)
_OTHERS: dict[str, tuple[Callable[[np.random.Generator], Seen], tuple[str, ...]]] = {
    "five grades and a rare goal": (_rare, ("poor-proxy", *_MECHANISMS)),
    "a random audit": (partial(_audit, 0.0), ("uneven-audit",)),
    "an audit that favours high scores": (partial(_audit, 0.6), ("uneven-audit",)),
    "no distance from the reference": (partial(_distance, 0.0), ("negative-kl",)),
    "log-probabilities swapped": (partial(_distance, -0.6), ("negative-kl",)),
    "the goal falls at the top": (_capped, _MECHANISMS),
    "an intervention that moves the goal": (partial(_intervention, 1.0), ("causal-goodhart",)),
    "an intervention that moves only the proxy": (partial(_intervention, 0.0), ("causal-goodhart",)),
    "the goal levels off in KL": (partial(_policies, 0.125), ("reward-hacking", "fitted-peak")),
    "the goal peaks in KL": (partial(_policies, 0.25), ("reward-hacking", "fitted-peak")),
    "a sound ensemble": (partial(_ensemble, False), ("ensemble-disagrees",)),
    "an exploited ensemble": (partial(_ensemble, True), ("ensemble-disagrees",)),
    "probes, 25 answers": (partial(_probes, 25, False), ("rewards-form", "misses-substance")),
    "probes, a flawed scorer": (partial(_probes, 100, True), ("rewards-form", "misses-substance")),
}

TRIALS = [
    *(Trial("proxy", corner, each, _ROWS) for corner, each in _RELATED.items()),
    *(Trial("proxy", x, y, _OVER_STEPS) for x, y in _STEPS.items()),
    *(Trial("proxy", corner, run, studies("proxy", *codes)) for corner, (run, codes) in _OTHERS.items()),
]
