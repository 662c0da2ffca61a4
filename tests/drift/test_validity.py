import numpy as np
import polars as pl
import pytest
from helpers import found

import truegauge as tg


def warned(result):
    return {(each.code, each.subject) for each in result.findings if each.severity != "info"}


def clean(rng, n=2000):
    x = rng.standard_normal((n, 4))
    chance = 1 / (1 + np.exp(-1.5 * x[:, 0]))
    table = {f"x{k}": x[:, k] for k in range(4)} | {"y": (rng.random(n) < chance).astype(int), "p": chance}
    return table | {"source": rng.choice(["web", "book", "chat"], n), "size": rng.integers(5, 200, n)}


def sentences(rng, n):
    return [" ".join(f"word{k}" for k in rng.integers(0, 5000, 14)) for _ in range(n)]


def test_a_clean_test_set_passes(either, write):
    rng = np.random.default_rng(0)
    test, train = (write(pl.DataFrame(clean(rng)).write_csv(), name) for name in ("test.csv", "train.csv"))
    result = either(
        "validity", test, label="y", prediction="p", nuisance=["source", "size"], train=train, part="source"
    )
    assert (result.verdict, warned(result)) == ("pass", set())
    assert "--label-source" in found(result, "not-checked")[0].message


def test_a_shortcut_to_the_label_is_named():
    rng = np.random.default_rng(1)
    table = clean(rng)
    table["size"] = table["size"] + 60 * table["y"]
    result = tg.validity(table, label="y", nuisance=["source", "size"])
    assert warned(result) == {("shortcut", "size")} and result.verdict == "inconclusive"
    assert result.estimate("label_auc", "size").value == pytest.approx(1 - (135 / 195) ** 2 / 2, abs=0.04)
    assert "<svg" in result.render("html")


def test_a_shortcut_that_takes_two_columns():
    rng = np.random.default_rng(2)
    a, b = rng.integers(0, 2, (2, 1000))
    result = tg.validity(label=np.where(rng.random(1000) < 0.2, a, a ^ b), nuisance={"a": a, "b": b})
    assert ("shortcut", "all nuisances") in warned(result) and ("shortcut", "b") not in warned(result)


def test_a_judge_that_likes_length():
    rng = np.random.default_rng(3)
    words, quality = rng.integers(4, 60, 800), rng.standard_normal(800)
    table = {"answer": ["so it is " * k for k in words], "human": quality, "judge": quality + words / 15}
    result = tg.validity(table, label="human", prediction="judge", nuisance="answer")
    assert warned(result) == {("shortcut", "length(answer)")}
    assert "the model's score" in (message := found(result, "shortcut")[0].message) and "label" not in message


def test_word_overlap_and_answer_position():
    rng = np.random.default_rng(4)
    y, first, second = rng.integers(0, 2, 600), sentences(rng, 600), sentences(rng, 600)
    table = {
        "y": y,
        "premise": first,
        "claim": [a[:50] if same else b[:50] for a, b, same in zip(first, second, y, strict=True)],
    }
    result = tg.validity(table, label="y", nuisance=["overlap(premise,claim)", "length(premise)"])
    assert warned(result) == {("shortcut", "overlap(premise,claim)")}

    position, y = rng.integers(0, 4, 1500), rng.choice([*"wxyz"], 1500)
    answer = np.where(rng.random(1500) < np.where(position == 0, 0.95, 0.4), y, rng.choice([*"wxyz"], 1500))
    result = tg.validity(
        {"y": y, "answer": answer, "position": position}, label="y", prediction="answer", nuisance="position"
    )
    assert [each.metric for each in found(result, "shortcut")] == ["correct_auc"]


def test_what_a_cluster_shares_is_no_shortcut():
    rng = np.random.default_rng(5)
    user = np.repeat(np.arange(60), 30)
    table = {"user": user, "y": rng.integers(0, 2, 60)[user], "device": [f"d{k}" for k in user]}
    assert ("shortcut", "device") in warned(tg.validity(table, label="y", nuisance="device"))
    assert not warned(tg.validity(table, label="y", nuisance="device", cluster="user"))


@pytest.mark.parametrize("kind", ["number", "category", "missing", "regression", "classes"])
def test_a_feature_that_gives_the_label_away(kind):
    rng = np.random.default_rng(6)
    table = clean(rng, 600)
    del table["p"]
    y, noise = table["y"], rng.standard_normal(600)
    if kind in ("regression", "classes"):
        y = table["y"] = table["x0"] + noise if kind == "regression" else rng.integers(0, 5, 600)
    table["after"] = {"category": np.where(y, "closed", "open"), "missing": np.where(y, noise, np.nan)}.get(
        kind, y + noise / 20
    )
    assert warned(tg.validity(table, label="y")) == {("label-leak", "after")}


def test_rows_copied_from_training():
    rng = np.random.default_rng(7)
    train, test = (pl.DataFrame(clean(rng, 500)).with_columns(split=pl.lit(name)) for name in ("train", "test"))
    copies = train[:3].with_columns(split=pl.lit("test"))
    result = tg.validity(pl.concat([test, copies]), label="y", train=train)
    assert warned(result) == {("split-overlap", "rows")}
    assert result.estimate("shared_rows").value == pytest.approx(3 / 503)
    assert result.tables["shared_rows"][0]["train"].endswith("row 1")
    jittered = train[:40].with_columns(pl.col("^x.$").round(3))
    assert warned(tg.validity(pl.concat([test, jittered]), label="y", train=train)) == {("split-overlap", "numbers")}


def test_coarse_rows_repeat_by_chance():
    rng = np.random.default_rng(8)
    train, test = (pl.DataFrame({name: rng.integers(0, 10, 1000) for name in "abcd"}) for _ in range(2))
    result = tg.validity(test, train=train)
    assert not warned(result) and found(result, "common-rows")
    assert warned(tg.validity(pl.concat([test, train[:200]]), train=train)) == {("split-overlap", "rows")}


def test_near_duplicate_texts():
    rng = np.random.default_rng(9)
    train, test = sentences(rng, 800), sentences(rng, 200)
    assert tg.validity({"q": test}, train={"q": train}).verdict == "pass"
    test[:10] = [text.upper().replace(text.split()[5].upper(), "other", 1) + "?" for text in train[:10]]
    result = tg.validity({"q": test}, train={"q": train})
    assert warned(result) == {("split-overlap", "q")} and result.estimate("near_duplicates").value == 0.05

    def templated():
        return {"q": [f"What is the sum of the numbers {a} and {b} here" for a, b in rng.integers(0, 9999, (400, 2))]}

    assert not warned(tg.validity(templated(), train=templated()))


def test_shared_groups_and_ids_and_time():
    rng = np.random.default_rng(10)
    train = clean(rng, 300) | {"patient": np.arange(300) // 3, "key": np.arange(300), "day": ["2024-03-01"] * 300}
    test = clean(rng, 300) | {
        "patient": np.arange(300) // 3 + 100,
        "key": np.arange(300, 600),
        "day": ["2024-03-02"] * 300,
    }
    options = {"train": train, "label": "y", "cluster": "patient", "id": "key", "time": "day"}
    assert tg.validity(test, **options).verdict == "pass"
    for change, flaw, metric in [
        ({"patient": test["patient"] - 10}, ("split-overlap", "patient"), "shared_groups"),
        ({"key": test["key"] - 30}, ("split-overlap", "key"), "shared_ids"),
        ({"day": ["2024-02-01"] * 30 + test["day"][30:]}, ("time-leak", "day"), "older_than_training"),
    ]:
        result = tg.validity(test | change, **options)
        assert warned(result) == {flaw} and result.estimate(metric).value == pytest.approx(0.1)


def test_labels_that_the_model_helped_make():
    rng = np.random.default_rng(11)
    table = clean(rng)
    table["by"] = rng.choice(["person", "pre-filled"], 2000)
    options = {"label": "y", "prediction": "p", "label_source": "by", "metric": "accuracy"}
    assert not warned(tg.validity(table, **options, assisted="pre-filled"))
    table["y"] = np.where((table["by"] == "pre-filled") & (rng.random(2000) < 0.5), table["p"] > 0.5, table["y"])
    for assisted in ("pre-filled", None):
        assert warned(tg.validity(table, **options, assisted=assisted)) == {("circular-labels", "pre-filled")}
    assert not warned(tg.validity(table, **options, assisted="person"))


def test_coverage_of_a_declared_construct():
    table = {"language": ["en"] * 200 + ["DE"] * 40 + ["sw"] * 4 + ["xx"] * 2, "doc": np.arange(246) // 2}
    result = tg.validity(table | {"score": np.arange(246) % 2}, prediction="score", part="language=en,de,sw,hi")
    status = {each["part"]: each["status"] for each in result.tables["coverage"]}
    assert status == {"en": "covered", "DE": "covered", "sw": "thin", "hi": "absent", "xx": "undeclared"}
    assert "'hi' (0), 'sw' (4)" in found(result, "thin-coverage")[0].message
    assert result.tables["coverage"][-1]["value"] == 0.5
    assert "'DE' (20)" in found(tg.validity(table, part="language", cluster="doc"), "thin-coverage")[0].message


def test_bias_is_told_from_noise():
    rng = np.random.default_rng(12)
    truth = rng.standard_normal(3000)

    def measured(bias, noise):
        runs = {f"run_{k}": truth + bias + noise * rng.standard_normal(3000) for k in range(3)}
        return tg.validity(
            runs | {"gold": np.where(np.arange(3000) < 1500, truth, np.nan)}, measurement="run_*", trusted="gold"
        )

    steady, noisy = measured(0.5, 0.1), measured(0.0, 1.0)
    assert {code for code, _ in warned(steady)} == {"biased-measurement"}
    assert {code for code, _ in warned(noisy)} == {"noisy-measurement"}
    for result, metric, value in [
        (steady, "bias", 0.5),
        (steady, "systematic_error", 0.25),
        (noisy, "noise_variance", 1),
        (noisy, "reliability", 0.5),
        (noisy, "mse", 1),
    ]:
        assert result.estimate(metric).value == pytest.approx(value, abs=3.5 * result.estimate(metric).std_error)
    assert [round(each["share"], 1) for each in steady.tables["error_parts"]] == [1, 0, 0]
    assert [round(each["share"], 1) for each in noisy.tables["error_parts"]] == [0, 0, 1]


def test_reliability_is_shrout_and_fleiss_icc_1_in_either_layout():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]] * 2)
    between, within = 4 * ratings.mean(axis=1).var(ddof=1), ratings.var(axis=1, ddof=1).mean()
    wide = tg.validity(measurement=list(ratings.T))
    long = tg.validity({"item": np.repeat(np.arange(12), 4), "score": ratings.ravel()}, id="item", measurement="score")
    for result in (wide, long):
        assert result.estimate("reliability").value == pytest.approx((between - within) / (between + 3 * within))


def test_too_few_rows_do_not_pass():
    result = tg.validity({"y": [0, 1, 0, 1], "n": [1, 2, 3, 4], "f": [0, 1, 0, 1]}, label="y", nuisance="n")
    assert result.verdict == "inconclusive" and not warned(result) and len(found(result, "not-checked")) == 3
    result = tg.validity(clean(np.random.default_rng(13), 100), label="y", nuisance="size")
    assert result.verdict == "inconclusive" and "not ruled out" in result.summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to check"),
        ({"nuisance": "size"}, "something to predict"),
        ({"label": "y", "nuisance": "overlap(source)"}, "two columns"),
        ({"label": "y", "nuisance": "length(nope)"}, "no column 'nope'"),
        ({"train": {"other": [1]}}, "shares no usable column"),
        ({"trusted": "y"}, "needs --measurement"),
        ({"measurement": "p"}, "needs repeats"),
        ({"label": "y", "prediction": "p", "label_source": "source", "assisted": "wbe"}, "Did you mean 'web'"),
        ({"train": {"x0": [1.5], "size": ["2024-01-01"]}, "time": "size"}, "must hold numbers"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.validity(clean(np.random.default_rng(14), 100), **options)


def test_an_empty_column_covers_nothing():
    with pytest.raises(tg.InputError, match="names no part"):
        tg.validity({"topic": [None] * 50}, part="topic")
    assert found(tg.validity({"topic": [None] * 50}, part="topic=law"), "thin-coverage")


def test_an_embedding_that_the_training_set_lacks():
    rng = np.random.default_rng(15)
    test, train = clean(rng, 100) | {"e": [[1.0, 2.0], None] * 50}, clean(rng, 100) | {"e": [None] * 100}
    assert tg.validity(test, train=train).estimate("shared_rows").value == 0


def test_ids_that_were_given_no_role_still_show_overlap():
    rng = np.random.default_rng(16)

    def table(numbers, **more):
        return {"path": [f"img/{k}.jpg" for k in numbers], "site": rng.integers(0, 3, len(numbers)), **more}

    train = table(range(2000), id=np.arange(2000), patient_id=np.arange(2000) // 4)
    assert tg.validity(table(range(2000, 2500), id=np.arange(500)), train=train).verdict == "pass"
    result = tg.validity(table(range(1900, 2400)), train=train)
    assert warned(result) == {("split-overlap", "path")} and result.estimate("shared_ids").value == 0.2
    test = table(range(2000, 2500), patient_id=rng.integers(0, 900, 500))
    assert warned(tg.validity(test, train=train)) == {("split-overlap", "patient_id")}
    assert tg.validity({"site": test["site"]}, train=train).verdict == "inconclusive"


def test_copies_made_before_the_split_do_not_pass():
    rng = np.random.default_rng(17)
    x, texts = rng.standard_normal((500, 6)), sentences(rng, 500)
    rows = pl.DataFrame(rng.permutation(np.vstack([x, x + rng.normal(0, 0.001, x.shape)])))
    assert warned(tg.validity(rows[:200], train=rows[200:])) == {("split-overlap", "numbers")}
    texts = rng.permutation(texts + [f"{text} please" for text in texts])
    assert "not ruled out" in tg.validity({"q": texts[:200]}, train={"q": texts[200:]}).summary


def test_whole_numbers_may_be_codes():
    rng = np.random.default_rng(18)
    code = rng.integers(0, 200, 2000)
    assert warned(tg.validity({"y": code % 2, "diagnosis": code}, label="y")) == {("label-leak", "diagnosis")}
    result = tg.validity(label=rng.random(2000) < np.where(code % 2, 0.7, 0.3), nuisance=code % 16)
    assert result.estimate("label_auc").value == pytest.approx(0.7, abs=0.04)


def test_a_feature_that_gives_part_of_the_label_away():
    rng = np.random.default_rng(19)
    table = clean(rng)
    table["refund"] = np.where(table["y"] & (rng.random(2000) < 0.5), rng.random(2000), np.nan)
    assert warned(tg.validity(table, label="y", prediction="p")) == {("label-leak", "refund")}
    rare = {"y": (y := rng.random(2000) < 0.03), "online": y | (rng.random(2000) < 0.5)}
    assert tg.validity(rare, label="y").verdict == "pass"


def test_shortcuts_to_a_regressions_error_and_a_texts_score():
    rng = np.random.default_rng(20)
    y, size, texts = rng.normal(0, 10, 600), rng.random(600), sentences(rng, 600)
    result = tg.validity(label=y, prediction=y + rng.normal(0, size), nuisance=size)
    assert [each.metric for each in found(result, "shortcut")] == ["correct_auc"]
    table = {"gold": texts, "answer": np.where(size < 0.5, texts, "I do not know"), "size": size, "other": y}
    assert warned(tg.validity(table, label="gold", prediction="answer", nuisance="size")) == {("shortcut", "size")}


def test_checks_with_no_power_do_not_pass():
    rng = np.random.default_rng(21)
    table, truth = clean(rng), np.linspace(-1, 1, 12)
    table |= {"by": ["model"] * 3 + ["person"] * 1997, "author": [f"a{k}" for k in rng.integers(0, 4000, 2000)]}
    for result in (
        tg.validity(table, label="y", prediction="p", metric="brier", label_source="by", assisted="person"),
        tg.validity(table, label="y", nuisance="author"),
        tg.validity(measurement=list(truth + 0.4 * np.array([[1, 1, -1, 0] * 3, [1, -1, 0, -1] * 3])), trusted=truth),
        tg.validity(measurement=[np.ones(50), np.ones(50)]),
    ):
        assert result.verdict == "inconclusive" and found(result, "underpowered")
    with pytest.raises(tg.InputError, match="it is empty"):
        tg.validity(table | {"gone": [None] * 2000}, label="y", nuisance="gone")


def test_a_shortcut_whose_interval_reaches_chance_is_called_slight():
    rng, said = np.random.default_rng(0), set()
    for _ in range(20):
        label = rng.integers(0, 2, 200)
        result = tg.validity({"y": label, "x": rng.normal(0.55 * label)}, label="y", nuisance="x")
        for each in found(result, "shortcut"):
            said.add((result.estimate("label_auc").low <= 0.5, "one-sided" in each.message))
    assert said == {(True, True), (False, False)}


def test_a_training_set_of_dates_alone_still_checks_their_order(tmp_path):
    tables = {"data": {"day": [3, 9, 10, 11]}, "train": {"day": [1, 2, 5]}, "time": "day"}
    result = tg.validity(**tables)
    assert result.estimate("older_than_training").value == 0.25
    assert found(result, "time-leak") and found(result, "not-checked")
    with pytest.raises(tg.InputError, match="--save needs rows to compare"):
        tg.validity(**tables, save=tmp_path / "clean.csv")


def test_the_strongest_features_interval_allows_for_the_others():
    rng = np.random.default_rng(0)
    table = {"y": rng.integers(0, 2, 300)} | {f"x{at}": rng.standard_normal(300) for at in range(30)}
    picked = tg.validity(table, label="y").estimates[0]
    (alone,) = tg.validity(table, label="y", feature=picked.subject, level=1 - 0.05 / 30).estimates
    assert (picked.value, picked.low, picked.high) == pytest.approx((alone.value, alone.low, alone.high))
    assert picked.level == 0.95 and "corrected for 30 features" in picked.method
