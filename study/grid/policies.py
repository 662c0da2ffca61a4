"""`offpolicy`. Each run has its own two policies over 20 actions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

import truegauge as tg
from study.results import Seen, found, interval, intervals, studies, warns
from study.trial import Alarm, Trial
from study.worlds.corners import CLUSTERED, Design

_DOUBTS = ("poor-overlap", "few-rewards")


@dataclass(frozen=True)
class Logged:
    """The new policy is `distance` from the old. It leans to the better actions, unless all are `equal`."""

    design: Design
    distance: float
    rate: float = 0.6
    amounts: bool = False
    equal: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        taste, shift, luck = rng.standard_normal((3, 20))
        old, new = special.softmax(taste), special.softmax(taste + self.distance * shift)
        means = self.rate * special.expit(0.7 * (shift + luck) * (not self.equal))
        action, z = rng.choice(20, self.design.size, p=old), self.design.noise(rng)
        reward = means[action] * np.exp(z - 0.5) if self.amounts else (special.ndtr(z) < means[action]) * 1.0
        model = 0.5 * means + 0.6 * means.mean()  # wrong, which the doubly robust estimates must survive
        result = tg.offpolicy(
            reward=reward,
            propensity=old[action],
            target_probability=new[action],
            q_logged=model[action],
            q_target=np.full(self.design.size, new @ model),
            **self.design.columns(rng),
        )
        truths = {"mean": old @ means}
        for name in ("ips", "snips", "dr", "sndr", "clipped_ips"):
            truths |= {name: new @ means, f"{name}: target less logging": (new - old) @ means}
        decided = result.verdict != "inconclusive" if self.equal else result.verdict == "pass"
        verdict = Alarm(decided, not self.equal, warns(result, *_DOUBTS))
        return intervals(result, truths, *_DOUBTS) | {"verdict": verdict}


@dataclass(frozen=True)
class Sliced:
    """A rarer segment and three others. The policies are equally good in each, unless the new one does `harm` in "a".

    Each segment has its own rate, and another column is of no account. A log that is `searched` names no slice.
    """

    design: Design
    distance: float
    rate: float = 0.4
    harm: float = 0.0
    amounts: bool = False
    searched: bool = False

    def __call__(self, rng: np.random.Generator) -> Seen:
        size, (taste, shift) = self.design.size, rng.standard_normal((2, 20))
        old, new = special.softmax(taste), special.softmax(taste + self.distance * shift)
        means = np.outer(self.rate * np.array([1, 0.6, 1, 1.4]), np.ones(20))
        means[0] *= 1 - self.harm * (new > old)
        segment, action = rng.choice(4, size, p=[0.1, 0.3, 0.3, 0.3]), rng.choice(20, size, p=old)
        mean, z = means[segment, action], self.design.noise(rng)
        table = {
            "reward": mean * np.exp(z - 0.5) if self.amounts else (special.ndtr(z) < mean) * 1.0,
            "propensity": old[action],
            "target_probability": new[action],
            "segment": np.array(list("abcd"))[segment],
            "device": np.array(list("xyz"))[rng.integers(0, 3, size)],
        } | self.design.columns(rng)
        roles = {name: name for name in table if name not in ("segment", "device")}
        result = tg.offpolicy(table, **roles, slice="auto" if self.searched else ["segment", "device"])
        rang = Alarm(found(result, "slice-regression"), self.harm > 0)
        if self.searched:
            return {"slice-regression, searched": rang}
        truths = {("mean", False): old, ("snips", False): new, ("snips", True): new - old}
        return {"slice-regression": rang} | {
            f"{x.metric} in a slice" + ": target less logging" * bool(x.versus): interval(
                x, truths[x.metric, bool(x.versus)] @ means[0], warns(result, *_DOUBTS)
            )
            for x in result.estimates
            if x.slice == {"segment": "a"}
        }


def _censored(design: Design, granted: float, rng: np.random.Generator) -> Seen:
    """The outcome shows only where a loan was granted, which the new policy does more often. 90% are repaid."""
    lent = special.ndtr(design.noise(rng)) < granted
    reward = np.where(lent, special.ndtr(design.noise(rng)) < 0.9, np.nan)
    chances = {"propensity": np.where(lent, granted, 1 - granted), "target_probability": np.where(lent, 0.8, 0.2)}
    result = tg.offpolicy(reward=reward, **chances, censored=True, **design.columns(rng))
    return intervals(result, {"lower_bound": 0.8 * 0.9, "upper_bound": 0.8 * 0.9 + 0.2}, *_DOUBTS)


_CENSORED = {
    "ordinary, 1,000 rows, half of the outcomes hidden": (Design(1000), 0.5),
    "100 rows, most outcomes hidden": (Design(100), 0.2),
    "hidden outcomes, 12 unequal clusters": (CLUSTERED, 0.5),
}
_SLICED = {
    "ordinary, slices of equal policies": Sliced(Design(3000), 0.7),
    "ordinary, harm in a slice": Sliced(Design(4000), 0.7, harm=0.8),
    "a slice of 40 rows, rare rewards": Sliced(Design(400), 0.7, rate=0.1),
    "slices, heavy-tailed rewards, distant policies": Sliced(Design(2000), 1.3, amounts=True),
    "slices, 12 unequal clusters": Sliced(CLUSTERED, 0.5),
    "a search of equal policies": Sliced(Design(2000), 0.7, amounts=True, searched=True),
}
_CORNERS = {
    "ordinary, 2,000 rows": Logged(Design(2000), 0.7),
    "150 rows, equal policies": Logged(Design(150), 0.5, equal=True),
    "rare rewards": Logged(Design(2000), 1.0, rate=0.06),
    "heavy-tailed rewards, distant policies": Logged(Design(2000), 1.7, amounts=True),
    "12 unequal clusters": Logged(CLUSTERED, 0.5),
}

TRIALS = [
    *(Trial("offpolicy", corner, each, studies("offpolicy", *_DOUBTS)) for corner, each in _CORNERS.items()),
    *(Trial("offpolicy", corner, each, studies("offpolicy", "slice-regression")) for corner, each in _SLICED.items()),
    *(Trial("offpolicy", corner, partial(_censored, *x), studies("offpolicy")) for corner, x in _CENSORED.items()),
]
