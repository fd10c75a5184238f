import numpy as np
import pytest
from reports.made_runs import study_of, write_run, write_seeds
from scipy import stats

import disent
from disent.reports.featured import shown_run
from disent.reports.verdict import Verdict

LOW, HIGH = [0.03, 0.04, 0.05, 0.06, 0.07], [0.33, 0.31, 0.32, 0.35, 0.34]


def verdict_on(folder, *settings):
    """The settings are β=1, β=2 and so on, as text, so that they form no trend."""
    for beta, scores in enumerate(settings, 1):
        write_seeds(folder / str(beta), scores, beta=str(beta))
    return Verdict(study_of(folder))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ([LOW], "There is one setting"),
        ([LOW[:1], HIGH[:1]], "too few seeds to say"),
        ([LOW, HIGH[:2]], "too few seeds to say"),
        ([[0.21, 0.03, 0.03], [0.04, 0.045, 0.05]], "No gap between two settings exceeds the spread between seeds"),
        ([LOW[:3], HIGH[:3]], "On MIG, β=2 has the highest mean, 0.320. It is likely ahead of β=1."),
        ([LOW, HIGH, HIGH[:4], [0.1]], "It is clearly ahead of β=1; it cannot be told from β=3; it cannot be tested"),
    ],
)
def test_the_first_sentence_is_the_answer(tmp_path, settings, words):
    assert words in verdict_on(tmp_path, *({"mig": values} for values in settings)).summary()[0]


# MIG of five seeds on dSprites. A seed's luck carries across β.
BY_BETA = {
    1: [0.136, 0.149, 0.101, 0.129, 0.060],
    4: [0.189, 0.233, 0.060, 0.183, 0.091],
    8: [0.233, 0.288, 0.130, 0.246, 0.130],
    16: [0.282, 0.395, 0.175, 0.380, 0.166],
}


def test_a_sweep_leads_with_its_trend_and_pairs_its_seeds(tmp_path):
    for beta, values in BY_BETA.items():
        for seed, mig in enumerate(values):
            results = {"diagnostics": {"reconstruction": 15 + 5 * beta + seed**2 % 3}}
            write_run(tmp_path / f"{beta}-{seed}", {"mig": mig}, results, seed=seed, beta=beta)
    comparison = disent.compare(tmp_path)
    first, *rest = comparison.verdicts[0].summary()
    assert first == "MIG rises with β, by about 0.04 a doubling (p = 0.009); reconstruction worsens."
    assert "5 of 6 comparisons exceed" in rest[1]
    assert rest[2].endswith("to tell β=4 from β=1.")
    assert rest[3].startswith("Runs were paired by seed")
    trends, slopes = comparison.trends, np.polyfit(np.log2(list(BY_BETA)), list(BY_BETA.values()), 1)[0]
    assert trends["score"].tolist() == ["mig", "reconstruction"]
    assert (trends["slope"][0], trends["p"][0]) == pytest.approx((slopes.mean(), stats.ttest_1samp(slopes, 0).pvalue))


def test_other_networks_are_not_paired_and_a_peak_is_named(tmp_path):
    for latents, level in [(0, 0), (5, 0.5), (10, 0.3)]:
        write_seeds(tmp_path / str(latents), {"mig": np.add(LOW, level)}, network={"name": "small", "latents": latents})
    first, *rest = disent.compare(tmp_path).verdicts[0].summary()
    assert first == "MIG rises with latents, by about 0.03 a unit (p = 0.002), though its mean is best at latents=5."
    assert rest[-1].startswith("Runs were not paired")


def test_one_seed_gives_a_slope_with_no_p_and_no_sweep_gives_no_trend(tmp_path):
    for beta, mig in [(1, 0.1), (4, 0.3)]:
        write_run(tmp_path / str(beta), {"mig": mig}, beta=beta)
    [row] = disent.compare(tmp_path).trends.itertuples()
    assert (row.slope, np.isnan(row.p)) == (pytest.approx(0.1), True)
    assert list(disent.compare(tmp_path / "1").trends)[:3] == ["score", "slope", "p"]


def test_a_lone_gap_among_many_scores_is_not_announced_as_a_finding(tmp_path):
    level = dict.fromkeys(["mig", "a", "b", "c"], LOW)
    verdict = verdict_on(tmp_path, level | {"r2": LOW}, level | {"r2": [value - 0.25 for value in HIGH]})
    assert verdict.summary()[0] == (
        "No gap between two settings exceeds the spread between seeds once all 5 comparisons are allowed for. "
        "Taking each score alone, 1 does, on Linear R²."
    )


def test_scores_that_contradict_each_other_are_named(tmp_path):
    verdict = verdict_on(tmp_path, {"mig": LOW, "r2": HIGH, "tie": LOW}, {"mig": HIGH, "r2": LOW, "tie": LOW})
    assert verdict.agreement() == [
        "The scores disagree on which setting is first: β=2 by MIG; β=1 by Linear R².",
        "Beyond the spread between seeds, β=1 is ahead of β=2 on Linear R², and behind it on MIG.",
    ]
    assert verdict.ranks().to_dict("list") == {"mig": [2, 1], "r2": [1, 2], "tie": [1, 1]}


def test_disagreement_within_the_noise_is_called_that(tmp_path):
    nudged = [value + 0.001 for value in LOW[::-1]]
    verdict = verdict_on(tmp_path, {"mig": LOW, "r2": nudged}, {"mig": nudged, "r2": LOW})
    assert verdict.agreement()[1].startswith("No two scores order a pair in opposite ways")


def test_a_score_at_chance_is_pointed_out(tmp_path):
    for beta, values in [(1, [0.0, 0.01, 0.03]), (2, HIGH)]:
        for run in write_seeds(tmp_path / str(beta), {"mig": values}, beta=beta):
            run.update_results(audit={"chance": {"mig": 0.01}})
    assert Verdict(study_of(tmp_path)).summary()[-1].endswith("reaches the chance level for β=1.")


@pytest.mark.parametrize(("values", "seed"), [([0.9, 0.1, 0.2], 2), ([0.9, 0.1], 1), ([None, 0.3, 0.9, 0.1], 1)])
def test_the_median_seed_is_never_the_best(tmp_path, values, seed):
    write_seeds(tmp_path, {"mig": values})
    study = study_of(tmp_path)
    assert shown_run(study, study.groups[0]).seed == seed


def test_a_brief_verdict_explains_findings_only_if_it_states_one(tmp_path):
    verdict = verdict_on(tmp_path, {"mig": LOW, "r2": LOW}, {"mig": LOW[::-1], "r2": HIGH})
    assert "likely gap" in verdict.meaning()
    assert verdict.meaning(brief=True) == ""
