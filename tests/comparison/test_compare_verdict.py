import numpy as np
import pytest
from comparison.made_runs import furnish, study_of, write_seeds

from disent.comparison.agreement import choose_seed
from disent.comparison.featured import median_run
from disent.comparison.verdict import Verdict

LOW, HIGH = [0.03, 0.04, 0.05, 0.06, 0.07], [0.31, 0.32, 0.33, 0.34, 0.35]


def verdict_on(folder, *settings):
    """The settings are β=1, β=2 and so on."""
    for beta, scores in enumerate(settings, 1):
        write_seeds(folder / str(beta), scores, beta=beta)
    return Verdict(study_of(folder))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ([LOW], "There is one setting"),
        ([LOW[:1], HIGH[:1]], "too few seeds to say"),
        ([LOW, HIGH[:2]], "too few seeds to say"),
        ([[0.21, 0.03, 0.03], [0.04, 0.045, 0.05]], "No difference exceeds the spread between seeds, in 1 comparison."),
        ([LOW[:3], HIGH[:3]], "On mig, β=2 has the highest mean, 0.320. It is likely ahead of β=1."),
        ([LOW, HIGH, HIGH[:4], [0.1]], "It is clearly ahead of β=1; it cannot be told from β=3; it cannot be tested"),
    ],
)
def test_the_first_sentence_is_the_answer(tmp_path, settings, words):
    assert words in verdict_on(tmp_path, *({"mig": values} for values in settings)).summary()[0]


def test_a_lone_gap_among_many_scores_is_not_announced_as_a_finding(tmp_path):
    level = dict.fromkeys(["mig", "a", "b", "c"], LOW)
    verdict = verdict_on(tmp_path, level | {"r2": LOW}, level | {"r2": [value + 0.028 for value in LOW]})
    assert verdict.summary()[0] == (
        "No difference exceeds the spread between seeds once all 5 comparisons are allowed for. "
        "Taking each score alone, 1 does, on r2."
    )


def test_scores_that_contradict_each_other_are_named(tmp_path):
    verdict = verdict_on(tmp_path, {"mig": LOW, "r2": HIGH, "tie": LOW}, {"mig": HIGH, "r2": LOW, "tie": LOW})
    assert verdict.agreement() == [
        "The scores disagree on which setting is first: β=2 by mig; β=1 by r2.",
        "Beyond the spread between seeds, β=1 is ahead of β=2 on r2, and behind it on mig.",
    ]
    assert verdict.ranks().to_dict("list") == {"mig": [2, 1], "r2": [1, 2], "tie": [1, 1]}


def test_disagreement_within_the_noise_is_called_that(tmp_path):
    nudged = [value + 0.001 for value in LOW]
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
    assert median_run(study, study.groups[0]).seed == seed


def test_udr_picks_by_codes_and_reports_the_real_place(tmp_path):
    factors = np.random.default_rng(0).normal(size=(500, 2))
    runs = write_seeds(tmp_path, {"mig": [0.9, 0.2, 0.1, 0.5]})
    for run, angle in zip(runs, [-0.4, 0.0, 0.4, 0.0], strict=True):
        furnish(run, factors @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    runs[3].codes_file.write_bytes(b"broken")
    [group] = study_of(tmp_path).groups
    choice = choose_seed(group)
    assert (choice.record.seed, choice.place("mig", 1)) == (1, "2 of 3")

    runs[0].write_codes(factors[:100], np.ones(2))
    assert "same" in choose_seed(group).reason
    runs[0].codes_file.unlink()
    assert choose_seed(group).reason == "needs 3 seeds, and 2 have readable codes"


def test_udr_does_not_pick_among_collapsed_seeds(tmp_path):
    for run in write_seeds(tmp_path, {"mig": LOW}):
        run.write_codes(np.zeros((100, 2)), np.zeros(2))
    assert choose_seed(study_of(tmp_path).groups[0]).reason == "the seeds share no informative latent"
