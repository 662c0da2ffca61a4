import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import found, probabilities
from logs import lm_eval_run, promptfoo_file, promptfoo_result
from scipy import special, stats
from statsmodels.stats.multitest import multipletests

import truegauge as tg
from truegauge._stats import bradley_terry, logistic
from truegauge._stats.multiplicity import holm_rejects
from truegauge._stats.ranks import Field, ranks
from truegauge._stats.scaling import FitError
from truegauge._stats.trend import additive, trend

VOTES = {"left": "left", "right": "right", "winner": "winner"}
LONG = {"model_column": "variable", "id": "item", "prediction": "value"}
PUBLISHED = {"name": "model", "score": "score"}


def scores(n=400, skills=(1.0, 0.98, 0.0, -1.0)):
    rng = np.random.default_rng(0)
    ease = rng.standard_normal(n)
    columns = {
        name: (x + ease + rng.standard_normal(n) > 0).astype(int) for name, x in zip("abcd", skills, strict=True)
    }
    return pl.DataFrame({"item": np.arange(n), **columns})


def standings(result):
    return {row["model"]: (row["rank_low"], row["rank_high"], row["tier"]) for row in result.tables["leaderboard"]}


def test_every_layout_gives_the_same_ranks(either, tmp_path):
    wide = scores()
    wide.write_csv(tmp_path / "wide.csv")
    wide.unpivot(index="item").sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "long.csv")
    for seed, name in enumerate("abcd"):
        wide.select("item", ok=name).sample(fraction=1, shuffle=True, seed=seed).write_csv(tmp_path / f"{name}.csv")
    for result in (
        either("leaderboard", tmp_path / "wide.csv"),
        either("leaderboard", tmp_path / "long.csv", model_column="variable", id="item"),
        either("leaderboard", *(tmp_path / f"{name}.csv" for name in "abcd"), id="item"),
    ):
        assert standings(result) == {"a": (1, 2, 1), "b": (1, 2, 1), "c": (3, 3, 2), "d": (4, 4, 3)}
        assert result.estimate("mean", "c").value == pytest.approx(wide["c"].mean())
        assert result.summary.startswith("2 of 4 models are tied for first.")


@pytest.mark.parametrize("design", [{}, {"cluster": "age"}, {"weight": "age"}], ids=["plain", "clusters", "weights"])
@pytest.mark.parametrize("metric", ["accuracy", "recall", "fpr", "precision", "f1", "roc_auc", "brier", "log_loss"])
def test_a_pair_is_tested_as_compare_tests_it(metric, design):
    data, options = probabilities(600, old_noise=0.9, new_noise=0.6), {"label": "y", "metric": metric, **design}
    compared = tg.compare(data, baseline="old", candidate="new", **options)
    result = tg.leaderboard(data, prediction=["old", "new"], **options)
    difference, (pair,) = compared.estimate(metric, "new", versus="old"), result.tables["pairs"]
    assert result.estimate(metric, "new") == compared.estimate(metric, "new")
    assert pair["difference"] == pytest.approx(difference.value * (1 if pair["model"] == "new" else -1))
    # Only the allowance for skewness differs, and the exact tests have none.
    slack = 1e-6 if "McNemar" in difference.method else 0.35
    assert special.ndtri(pair["p_value"] / 2) == pytest.approx(special.ndtri(difference.p_value / 2), abs=slack)


def test_pairing_separates_what_published_scores_cannot():
    better, worse = np.arange(1000) < 720, np.arange(1000) < 700
    assert standings(tg.leaderboard(prediction={"a": better, "b": worse}))["a"] == (1, 1, 1)
    unpaired = tg.leaderboard({"model": ["a", "b"], "score": [0.72, 0.70]}, **PUBLISHED, size=1000)
    assert standings(unpaired)["a"] == (1, 2, 1)
    fisher = stats.fisher_exact([[720, 280], [700, 300]]).pvalue
    assert unpaired.tables["pairs"][0]["p_value"] == pytest.approx(fisher, rel=0.01)


def test_lower_can_be_better_and_copies_share_a_rank():
    slow = np.random.default_rng(0).random(50)
    data = pl.DataFrame({"item": range(50), "a": slow + 1, "b": slow, "copy": slow}).unpivot(index="item")
    result = tg.leaderboard(data, **LONG, minimize="value")
    assert standings(result) == {"b": (1, 2, 1), "copy": (1, 2, 1), "a": (3, 3, 2)}
    assert result.estimate("rank", "copy").value == 1


def test_beating_carries_along_a_chain():
    # The first model's gap to the third is noisy, but it clearly beats the second, which clearly beats the third.
    errors = np.array([0.1, 0.0, 0.1])
    field = Field(np.array([0.6, 0.3, 0.0]), errors**2, np.full(3, np.inf), floor=np.eye(3)[::-1])
    assert ranks(field, 0.95).high.tolist() == [1, 2, 3]


def test_tiny_scores_rank_as_larger_ones_do():
    data = scores().drop("item") + 1.5
    assert standings(tg.leaderboard(data * 1e-120)) == standings(tg.leaderboard(data))


def test_wide_files_are_benchmarks_but_several_measures_are_not_models(tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in "xy"]
    for path, n in zip(paths, (100, 200), strict=True):
        scores(n).write_csv(path)
    assert [row["benchmark"] for row in tg.leaderboard(*paths, id="item").tables["benchmarks"]] == ["x", "y"]
    for path in paths:
        scores().select("item", is_correct="a", refused="b").write_csv(path)
    with pytest.raises(tg.InputError, match="--prediction"):
        tg.leaderboard(*paths, id="item")


def test_a_fresh_file_for_each_model(either, tmp_path):
    sets = {"old": scores(), "new": scores(200, (0.5, 0.4, -0.5, -1.5))}
    for folder, data in sets.items():
        (tmp_path / folder).mkdir()
        for name in "abcd":
            data.select("item", ok=name).write_csv(tmp_path / folder / f"{name}.csv")
    old, new = ([tmp_path / folder / f"{name}.csv" for name in "abcd"] for folder in sets)
    result = either("leaderboard", *old, id="item", fresh=new[::-1])
    assert result.estimate("drop", "c").value == pytest.approx(sets["old"]["c"].mean() - sets["new"]["c"].mean())


def test_slices_have_their_own_ranks(either, tmp_path):
    topic = pl.Series("topic", ["lone"] + ["maths"] * 199 + ["law"] * 150 + [None] * 50)
    data = scores().with_columns(topic).with_columns(d=pl.when(topic="law").then(1).otherwise("d"))
    data.write_csv(tmp_path / "wide.csv")
    result = either("leaderboard", tmp_path / "wide.csv", slice="topic")
    assert standings(result) == standings(tg.leaderboard(data.drop("topic")))
    assert result.estimate("rank", "d", slice={"topic": "law"}).high == 1
    assert result.estimate("mean", "c", slice={"topic": None}).value == pytest.approx(data["c"][-50:].mean())
    assert "topic = lone" in found(result, "slices-unranked")[0].message
    assert [(x.subject, x.slice) for x in found(result, "isolated-jump")] == [("d", {"topic": "law"})]
    long = tg.leaderboard(data.unpivot(index=["item", "topic"]), **LONG, slice="topic")
    assert long.tables["slices"] == result.tables["slices"] and result.render("html")

    votes = simulated_votes(600).with_columns(kind=pl.col("prompt") % 2)
    options = {**VOTES, "response": ["first", "second"]}
    alone = tg.leaderboard(votes.filter(kind=1), **options).estimate("strength", "d")
    within = tg.leaderboard(votes, **options, slice="kind").estimate("strength", "d", slice={"kind": "1"})
    assert (within.value, within.low) == pytest.approx((alone.value, alone.low))


def test_one_cluster_shows_nothing():
    result = tg.leaderboard(scores(), cluster=np.zeros(400, dtype=int))
    assert set(standings(result).values()) == {(1, 4, 1)} and found(result, "undefined-metric")


def test_benchmarks_count_equally_and_shared_clusters_are_not_counted_twice():
    wide = scores()
    parts = [wide.with_columns(task=pl.lit("big")), wide.head(100).with_columns(task=pl.lit("small"))]
    long = pl.concat(parts).unpivot(index=["item", "task"])
    result = tg.leaderboard(long, **LONG, benchmark="task")
    assert result.estimate("mean", "c").value == pytest.approx((wide["c"].mean() + wide["c"][:100].mean()) / 2)
    assert result.estimate("rank", "d", slice={"benchmark": "small"}).n == 100
    assert "not checked" in found(result, "jumps-searched")[0].message

    twice = pl.concat([wide.with_columns(task=pl.lit(name)) for name in "xy"]).unpivot(index=["item", "task"])
    errors = [tg.leaderboard(twice, **LONG, benchmark="task", cluster=x).estimate("mean", "c") for x in (None, "item")]
    assert errors[1].std_error / errors[0].std_error == pytest.approx(2**0.5, rel=0.02)

    gap = long.filter((pl.col("task") == "big") | (pl.col("variable") != "d"))
    with pytest.raises(tg.InputError, match="'d' has no score for 'small'"):
        tg.leaderboard(gap, **LONG, benchmark="task")
    dropped = tg.leaderboard(gap, **LONG, benchmark="task", missing="drop")
    assert "d" not in standings(dropped) and found(dropped, "models-left-out")


def test_harness_logs(tmp_path, write):
    def run(name, right):
        tasks = {
            task: {"acc,none": [float(at < right) for at in range(n)]} for task, n in (("sums", 40), ("words", 80))
        }
        return lm_eval_run(tmp_path / name, tasks, model=name)

    result = tg.leaderboard(run("big", 36), run("mid", 35), run("small", 4))
    assert standings(result) == {"big": (1, 2, 1), "mid": (1, 2, 1), "small": (3, 3, 2)}
    assert result.estimate("mean", "big").value == pytest.approx((36 / 40 + 36 / 80) / 2)

    rows = [promptfoo_result("x" * at, system, system == 0) for at in range(1, 13) for system in range(3)]
    result = tg.leaderboard(write(json.dumps(promptfoo_file(rows)), "out.json"))
    assert [row["rank"] for row in result.tables["leaderboard"]] == [1, 2, 2]


def table_of_benchmarks(change):
    rng = np.random.default_rng(0)
    latent = np.linspace(-0.6, 0.6, 12) + np.array([[-0.5], [0], [0.3], [1.4]]) + rng.normal(0, 0.03, (4, 12))
    latent[1, 3] += change
    columns = dict(zip(["hard", "math", "code", "easy"], 100 * special.ndtr(latent), strict=True))
    return tg.leaderboard(
        {"model": [f"m{at}" for at in range(12)], **columns}, name="model", score=list(columns), size=2000
    )


def test_a_lone_jump_and_a_saturated_benchmark():
    result = table_of_benchmarks(0.7)
    assert [(x.subject, x.slice) for x in found(result, "isolated-jump")] == [("m3", {"benchmark": "math"})]
    assert result.tables["jumps"][0]["expected"] == pytest.approx(100 * special.ndtr(-0.27), abs=3)
    assert [x.slice for x in found(result, "saturated")] == [{"benchmark": "easy"}]
    assert "m3" in result.render("html")


@pytest.mark.parametrize("change", [0, -0.7])
def test_a_slump_is_no_jump(change):
    result = table_of_benchmarks(change)
    assert not found(result, "isolated-jump") and "would have to exceed" in found(result, "jumps-searched")[0].message


def test_few_models_are_enough_to_show_a_jump():
    columns = {"x": [0.40, 0.51, 0.60, 0.70], "y": [0.35, 0.75, 0.56, 0.64], "z": [0.46, 0.55, 0.65, 0.76]}
    result = tg.leaderboard({"model": list("abcd"), **columns}, name="model", score=list(columns), size=1000)
    assert [(x.subject, x.slice) for x in found(result, "isolated-jump")] == [("b", {"benchmark": "y"})]

    table = np.random.default_rng(0).standard_normal((4, 5))
    design = np.column_stack([np.eye(4).repeat(5, axis=0), np.tile(np.eye(5), (4, 1))[:, 1:]])
    expected, errors, _ = additive(table, table * 0)
    theirs = sm.OLS(table.ravel(), design).fit().get_influence().resid_studentized_external
    assert ((table - expected) / errors).ravel() == pytest.approx(theirs)


def test_luck_is_the_winners_own_error():
    close = tg.leaderboard({"model": list("abc"), "score": [5.3, 5.0, 4.7]}, **PUBLISHED, std_error=1)
    assert close.tables["winner"][0]["luck"] == pytest.approx(0.3)  # noise explains all of its lead
    wider = tg.leaderboard({"model": list("abc"), "score": [6.5, 5.0, 3.5]}, **PUBLISHED, std_error=1)
    assert wider.tables["winner"][0]["luck"] == pytest.approx(1.5 / 2.25)  # the lead times noise over all variance
    precise = tg.leaderboard({"model": ["a", "b"], "score": [0.8, 0.7], "n": [50_000, 10]}, **PUBLISHED, size="n")
    assert precise.tables["winner"][0]["luck"] < precise.estimate("score", "a").std_error
    clear = tg.leaderboard({"model": ["a", "b"], "score": [50, 5]}, **PUBLISHED, std_error=1)
    assert clear.tables["winner"][0]["luck"] == 0 and not found(clear, "winners-curse")


@pytest.mark.parametrize("errors", [False, True])
def test_a_model_below_the_trend(errors):
    old = np.linspace(0.6, 0.9, 15)
    new = 1.2 * old - 0.25 + np.random.default_rng(0).normal(0, 0.004, 15) - 0.08 * (np.arange(15) == 9)
    values = np.r_[old, new]
    data = {"model": [f"m{at}" for at in range(15)] * 2, "set": ["old"] * 15 + ["new"] * 15}
    data |= {"score": 1 - values if errors else values}
    result = tg.leaderboard(data, **PUBLISHED, size=5000, benchmark="set", fresh="new", minimize=["score"] * errors)
    assert [each.subject for each in found(result, "below-trend")] == ["m9"]
    assert result.estimate("mean_drop").value == pytest.approx((old - new).mean())
    assert result.estimate("drop", "m9").value == pytest.approx(old[9] - new[9])
    assert "<svg" in result.render("html")


def test_the_trend_and_holm_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(40)
    y = 2 * x + x * rng.standard_normal(40)
    ours, theirs = trend(x, y, x * 0, x * 0), sm.OLS(y, sm.add_constant(x)).fit()
    assert (ours.slope.value, ours.slope.std_error) == pytest.approx((theirs.params[1], theirs.HC3_se[1]))
    assert (y - ours.expected) / ours.std_error == pytest.approx(theirs.get_influence().resid_studentized_external)
    p = rng.random(60) ** 8
    assert (holm_rejects(p, 0.05, 60) == multipletests(p, method="holm")[0]).all()


def simulated_votes(n=4000):
    """Equal models, of which d writes at length, before voters who like that."""
    rng = np.random.default_rng(0)
    left = rng.integers(0, 4, n)
    right = (left + rng.integers(1, 4, n)) % 4
    first, second = (np.rint(rng.lognormal(4 + (side == 3), 0.5)) for side in (left, right))
    lead = 2 * (first - second) / (first + second) + rng.logistic(size=n)
    names = np.array(list("abcd"))
    winner = np.where(np.abs(lead) < 0.2, "tie", np.where(lead > 0, "left", "right"))
    columns = {"left": names[left], "right": names[right], "winner": winner, "first": first, "second": second}
    return pl.DataFrame(columns | {"prompt": rng.integers(0, 400, n)})


def test_length_control_agrees_with_a_logistic_regression():
    votes = simulated_votes()
    assert standings(tg.leaderboard(votes, **VOTES))["d"] == (1, 1, 1)
    result = tg.leaderboard(votes, **VOTES, response=["first", "second"])
    assert standings(result)["d"] == (1, 4, 1) and found(result, "clustered-by-prompt")

    sides = [(pl.col("left") == x).cast(int) - (pl.col("right") == x).cast(int) for x in "bcd"]
    longer = (pl.col("first") - pl.col("second")) / (pl.col("first") + pl.col("second"))
    design = np.column_stack([votes.select(each).to_series() for each in (*sides, longer)])
    won = votes["winner"].replace_strict({"left": 1.0, "tie": 0.5, "right": 0.0}).to_numpy()
    theirs = sm.Logit(won, design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": votes["prompt"].to_numpy()})
    assert [result.estimate("strength", x).value for x in "abcd"] == pytest.approx(
        special.softmax([0, *theirs.params[:3]])
    )
    assert result.estimate("length_effect").value == pytest.approx(theirs.params[3])
    assert result.estimate("length_effect").std_error == pytest.approx(theirs.bse[3], rel=0.05)

    texts = [["x" * int(n) for n in votes[side]] for side in ("first", "second")]
    assert (
        tg.leaderboard(
            votes.with_columns(p=pl.Series(texts[0]), q=pl.Series(texts[1])), **VOTES, response=["p", "q"]
        ).estimates
        == result.estimates
    )


@pytest.mark.parametrize("separates", [False, True])
def test_a_covariate_that_cannot_be_fitted_is_refused_within_a_few_steps(monkeypatch, separates):
    rng, steps, information = np.random.default_rng(0), [], logistic.information
    monkeypatch.setattr(logistic, "information", lambda *given: steps.append(1) or information(*given))
    left, lengths = rng.integers(0, 20, 5000), rng.random(20)
    right = (left + rng.integers(1, 20, 5000)) % 20
    longer = rng.choice([-0.5, 0.5], 5000) if separates else lengths[left] - lengths[right]
    won = (longer > 0 if separates else rng.random(5000) < 0.5) * 1.0
    with pytest.raises(FitError):
        bradley_terry.fit(left, right, won, 20, covariate=longer)
    assert len(steps) <= (40 if separates else 1)


def test_responses_as_chats_and_with_gaps():
    votes = simulated_votes(300)
    expected = tg.leaderboard(votes, **VOTES, response=["first", "second"]).estimates
    asked = {"role": "user", "content": "why?"}
    turns = pl.Series([["x" * (int(n) - 1), "x"] for n in votes["first"]])
    chats = pl.Series([[asked, {"role": "assistant", "content": "x" * int(n)}] for n in votes["second"]])
    assert tg.leaderboard(votes.with_columns(p=turns, q=chats), **VOTES, response=["p", "q"]).estimates == expected

    def damaged(word, cells):
        data = votes.with_columns(p=pl.Series([word, *cells[1:]]), q=pl.Series(cells[::-1]))
        return tg.leaderboard(data, **VOTES, response=["p", "q"])

    assert found(damaged(None, ["x" * int(n) for n in votes["first"]]), "blank-responses")
    with pytest.raises(tg.InputError, match="'unknown' is not a number"):
        damaged("unknown", [str(n) for n in votes["first"]])


def test_a_model_with_one_vote_does_not_unsettle_the_rest():
    winner = ["left"] * 250 + ["right"] * 50 + ["left"]
    result = tg.leaderboard({"left": ["x"] * 301, "right": ["y"] * 300 + ["new"], "winner": winner}, **VOTES)
    assert standings(result)["y"][0] == 2


def test_the_jackknife_is_that_of_fitting_again():
    rng = np.random.default_rng(0)
    left, cluster = rng.integers(0, 4, 4000), rng.choice(5, 4000, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    right = (left + rng.integers(1, 4, 4000)) % 4
    won = 1.0 * (rng.random(4000) < 0.5 + 0.03 * (left - right) * (cluster % 2))
    whole = bradley_terry.fit(left, right, won, 4, cluster)
    kept = [cluster != at for at in range(5)]
    steps = np.array([bradley_terry.fit(left[x], right[x], won[x], 4).values - whole.values for x in kept])
    assert whole.covariance == pytest.approx(0.8 * steps.T @ steps, rel=0.03, abs=1e-5)


def test_votes_in_any_spelling():
    votes = simulated_votes(300)
    named = pl.when(winner="left").then("left").when(winner="right").then("right").otherwise("winner").alias("winner")
    arena = pl.col("winner").replace({"left": "model_a", "right": "model_b", "tie": "tie (bothbad)"})
    coded = votes.with_columns(pl.col("winner").replace_strict({"left": 1, "right": 2, "tie": 0}))
    expected = tg.leaderboard(votes, **VOTES).estimates
    assert tg.leaderboard(votes.with_columns(named), **VOTES).estimates == expected  # the names include a and b
    assert tg.leaderboard(votes.with_columns(arena), **VOTES).estimates == expected
    assert tg.leaderboard(coded, **VOTES, codes="first=1,second=2,tie=0").estimates == expected
    assert tg.leaderboard(votes[:100], votes[100:], **VOTES).estimates == expected
    with pytest.raises(tg.InputError, match="--codes"):
        tg.leaderboard(coded, **VOTES)


@pytest.mark.parametrize(("wins", "tied"), [(3, True), (200, False)])
def test_an_unbeaten_model(wins, tied):
    result = tg.leaderboard({"left": ["x"] * wins, "right": ["y"] * wins, "winner": ["left"] * wins}, **VOTES)
    assert found(result, "one-sided-votes") and result.tables["pairs"][0]["tied"] == tied


def test_nothing_but_ties():
    result = tg.leaderboard({"left": ["x"] * 20, "right": ["y"] * 20, "winner": ["tie"] * 20}, **VOTES)
    own = result.estimate("strength", "x")
    assert own.low < 0.45 and own.value == 0.5


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("left,right,winner\nx,y,left\nu,v,tie\n", VOTES, "No vote links"),
        ("left,right,winner\nx,y,left\nx,y,z\n", VOTES, "'z' is not left"),
        ("left,right,winner\nx,y,left\nx,y,\n", VOTES, "missing"),
        ("left,right,winner\nx,y,left\n", {**VOTES, "label": "left"}, "--label does not apply"),
        ("left,right,winner,p,q\nx,y,left,2,1\nx,y,right,2,1\n", {**VOTES, "response": ["p", "q"]}, "effect of length"),
        ("left,right,winner,p,q\nx,y,left,2,1\nx,y,right,1,2\n", {**VOTES, "response": ["p", "q"]}, "effect of length"),
        ("model,score\na,0.5\nb,0.6\n", PUBLISHED, "--size or --std-error"),
        ("model,score\na,0.5\nb,0.6\n", {"model_column": "model"}, "each model has one row"),
        ("model,score\na,0.5\nb,0.6\n", {}, "can't all be models"),
        ("model,score\na,0.5\nb,0.6\n", {**PUBLISHED, "size": 0}, "a size is a whole number"),
        ("model,score\na,0.5\nb,0.6\n", {**PUBLISHED, "size": 9, "fresh": "score"}, "--fresh-size"),
        ("model,score\na,50\nb,60\n", {**PUBLISHED, "size": 80}, "percentages or counts"),
        ("model,score\na,8.5\nb,6\n", {**PUBLISHED, "size": 80}, "may be ratings"),
        ("model,score\na,150.5\nb,60\n", {**PUBLISHED, "size": 800}, "not a percentage"),
        ("model,score\na,0.5\n", {**PUBLISHED, "size": 80}, "two or more"),
        ("label,a,b\n1,1,0\n0,1,0\n", {}, "looks like the labels"),
        ("a,b\n1,2\n3,5\n", {"metric": "quantile@0.5"}, "can't rank by"),
    ],
)
def test_bad_input(write, text, options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.leaderboard(write(text), **options)


def test_a_lead_on_a_benchmark_that_scatters_every_model_is_no_jump():
    def jumps(erratic):
        table = {"name": list("abcd"), "x": [0.5, 0.55, 0.6, 0.65], "y": [0.6, 0.65, 0.7, 0.74], "z": erratic}
        table |= {"v": [0.4, 0.45, 0.5, 0.55], "w": [0.3, 0.35, 0.39, 0.44]}
        return tg.leaderboard(table, name="name", score=list("vwxyz"), size=5000).tables["jumps"]

    assert [row["model"] for row in jumps([0.85, 0.55, 0.6, 0.65])] == ["a"]
    assert not jumps([0.85, 0.49, 0.66, 0.65])
