import numpy as np
import pytest
from reports.made_runs import FALLING, config, furnish, model, study_of, write_run, write_seeds

import disent
from disent.reports.records import left_out, load_records
from disent.reports.tables import runs_table, summary_table
from disent.reports.trends import swept_axes
from disent.runs.config import origin_of

FACTOR = model("factor_vae", gamma=35, discriminator_width=256)
LOCATELLO = {"name": "locatello", "_target_": "L", "latents": 10, "discriminator": {"width": 1000}}
STOPPING = {"callbacks": {"stop": {"_target_": "lightning.pytorch.callbacks.EarlyStopping"}}}


def study_with(folder, *changes):
    for number, change in enumerate(changes):
        write_run(folder / str(number), **change)
    return study_of(folder)


@pytest.mark.parametrize(
    ("changes", "labels"),
    [
        ([{}], ["beta_vae β=4"]),
        ([{"beta": 16}, {"beta": 4}, {"beta": 0.5}], ["β=0.5", "β=4", "β=16"]),
        ([{"lr": 0.01}, {"lr": 1e-4}], ["lr=0.0001", "lr=0.01"]),
        (
            [{"model": FACTOR}, {"model": model("recipe", beta=FALLING), "lr": 0.002}, {}, {"model": model("vae")}],
            ["vae β=1", "beta_vae β=4", "factor_vae γ=35", "recipe β=100→4 linear lr=0.002"],
        ),
        (
            [{"beta": FALLING}, {"beta": FALLING | {"until": 0.5}}],
            ["β=100→4 linear until 50%", "β=100→4 linear until 70%"],
        ),
        ([{"beta": FALLING}, {"beta": FALLING | {"steps": 200}, "steps": 200}], ["steps=100", "steps=200"]),
        (
            [{"model": FACTOR}, {"model": FACTOR | {"discriminator_width": 1000}, "network": LOCATELLO}],
            ["network=locatello", "network=small"],
        ),
        (
            [{"model": FACTOR}, {"model": FACTOR | {"discriminator_width": 64}}],
            ["discriminator_width=64", "discriminator_width=256"],
        ),
        ([{}, {"origin": origin_of(config(), 100, "aligned")}], ["beta_vae β=4", "beta_vae β=4 (aligned afterwards)"]),
        ([{}, {"model": model(beta=4, align=True)}], ["beta_vae β=4", "beta_vae β=4 (aligned)"]),
        ([{"model": model(beta=b, align=True)} for b in (1, 4)], ["beta_vae β=1 (aligned)", "beta_vae β=4 (aligned)"]),
        ([{}, {"data": config()["data"] | {"pin": ["x"]}}], ["default", 'data.pin=["x"]']),
        ([{}, {"extra": True}], ["default", "extra=true"]),
        ([{"beta": 1}, {"model": model(beta=2, _target_="moved.BetaVAE"), "newer_key": 0}], ["β=1", "β=2"]),
        ([{"beta": 4}, {"beta": "4"}], ["β=4", "β=4 #2"]),
    ],
)
def test_labels_hold_what_differs_and_no_more(tmp_path, changes, labels):
    assert [group.label for group in study_with(tmp_path, *changes).groups] == labels


def test_what_labels_leave_out_is_stated(tmp_path):
    study = study_with(tmp_path, {"beta": 1}, {"beta": 2}, {"beta": 4, "steps": 50})
    assert [group.label for group in study.groups] == ["β=1", "β=2", "β=4 steps=50"]
    assert study.usual_note() == "Unless a label says otherwise: steps=100."


def test_incidental_differences_do_not_split_seeds(tmp_path):
    study = study_with(
        tmp_path,
        {"seed": 0, "results": {"settings": {"rows": 9, "factor_vae": {"active_codes": 3}}}},
        {
            "seed": 1,
            "beta": 4.0,
            "val_every": 7,
            "results": {"settings": {"rows": 9, "factor_vae": {"active_codes": 5}}},
        },
        {"seed": 2, "metrics": ["mig", "r2"], "scores": {"mig": None, "r2": 0.5}},
    )
    [group] = study.groups
    assert (len(group.records), group.estimate("mig").seeds, group.estimate("r2").seeds) == (3, 2, 1)
    assert not list(study.warnings())


def test_a_seed_found_twice_counts_once(tmp_path):
    study = study_with(tmp_path, {"scores": {"mig": 0.9}}, {"scores": {"mig": 0.1, "r2": 0.5}}, {"seed": 1})
    assert study.groups[0].values("mig") == [0.1, 0.2]
    assert [(r.name, r.status, r.problem) for r in left_out(study.records)] == [
        ("0", "duplicate", "same setting and seed as 1")
    ]


def test_a_derived_run_is_no_seed_of_its_parent_and_its_siblings_count_once(tmp_path):
    def child(parent, seed):
        return {"seed": seed, "origin": origin_of(parent, 100, "trained further")}

    children = [child(config(0), 7), child(config(1), 7), child(config(1), 8), child(config(2, beta=9), 7)]
    study = study_with(tmp_path, {"seed": 0}, {"seed": 1}, *children)
    assert sorted([record.name for record in group.records] for group in study.groups) == [
        ["0", "1"],
        ["2", "3"],
        ["5"],
    ]
    assert [record.problem for record in left_out(study.records)] == ["same setting and parent's seed as 3"]


def test_runs_that_could_stop_at_other_steps_are_not_pooled(tmp_path):
    study = study_with(tmp_path, STOPPING, STOPPING | {"seed": 1}, STOPPING | {"seed": 2, "val_every": 5})
    assert {group.label: len(group.records) for group in study.groups} == {"val_every=5": 1, "val_every=50": 2}


def test_a_run_that_was_cut_short_is_no_seed_of_the_full_setting(tmp_path):
    short = {"seed": 2, "scores": {"mig": 0.01}, "results": {"step": 7, "stopped_early": True}}
    study = study_with(tmp_path, {}, {"seed": 1}, short)
    values = {group.label: group.values("mig") for group in study.groups}
    assert values == {"beta_vae β=4": [0.2, 0.2], "beta_vae β=4 (stopped early)": [0.01]}
    assert "stopped early, at step 7," in study.usual_note()


def test_a_default_that_one_config_leaves_out_is_the_same_setting(tmp_path):
    bare = {"name": "beta_vae", "_target_": model()["_target_"], "beta": 4}
    defaults = {"class_defaults": {"model": {"likelihood": "bernoulli"}}}
    other = {"model": {"name": "mine", "_target_": "mine.Mine"}}
    study = study_with(tmp_path, {}, {"seed": 1, "model": bare, **defaults}, other)
    assert [len(group.records) for group in study.groups] == [2, 1]
    assert not list(study.warnings())


def test_withdrawn_scores_are_not_reported_and_later_ones_are(tmp_path):
    run = write_run(tmp_path, {"purity": 0.9, "mig": 0.2, "purity_coverage": 0.5})
    run.update_results(scores=run.results()["scores"] | {"sap": 0.07})
    assert disent.compare(run).summary.set_index("score")["mean"].to_dict() == {"mig": 0.2, "sap": 0.07}
    run.update_results(about={"purity": {"metric": "my_clusters", "higher_is_better": True}})
    assert "purity" in disent.compare(run).runs


def test_reconstruction_cannot_rank_runs_of_different_likelihoods(tmp_path):
    for name in ("bernoulli", "gaussian"):
        furnish(write_run(tmp_path / name, model=model(likelihood=name)))
    with pytest.raises(disent.DisentError, match="differ in likelihood"):
        disent.compare(tmp_path, metrics="reconstruction")


def test_a_run_reached_by_two_paths_is_one_run(tmp_path):
    write_run(tmp_path / "sweep" / "a")
    (tmp_path / "link").symlink_to(tmp_path / "sweep")
    assert len(load_records([tmp_path / "sweep", tmp_path / "link", tmp_path / "sweep" / "a"])) == 1


@pytest.mark.parametrize(
    ("change", "groups", "warning"),
    [
        ({"results": {"settings": {"rows": 50}}}, 2, "scored differently (scored.rows: 9 and 50)"),
        ({"results": {"settings": {"mig": {"bins": 10}}}}, 1, "changed between runs (mig.bins: 20 and 10)"),
        ({"model": model(beta=4, likelihood="gaussian")}, 2, "differ in likelihood"),
        ({"results": {"status": "failed"}}, 1, "seeds that survived"),
    ],
)
def test_mixed_protocols_are_warned_of(tmp_path, change, groups, warning):
    usual = {"results": {"settings": {"rows": 9, "mig": {"bins": 20}}}}
    study = study_with(tmp_path, usual, {"seed": 1, **change})
    [given] = study.warnings()
    assert len(study.groups) == groups
    assert warning in given


@pytest.mark.parametrize(
    ("results", "status", "problem"),
    [
        ({"status": "pending"}, "pending", "not started"),
        ({"status": "running"}, "running", "still running, or killed"),
        ({"status": "interrupted"}, "interrupted", "can be resumed"),
        ({"status": "failed", "error": "loss is\nNaN"}, "failed", "loss is NaN"),
        ({"step": 50}, "interrupted", "from step 50 of 100"),
        ({"status": "done"}, "damaged", "status: input should be"),
        ({"scores": {"mig": "high"}}, "damaged", "results.json is damaged: scores.mig"),
        ({"scores": [1]}, "damaged", "scores: input should be"),
        ({"audit": {"findings": [{}]}}, "damaged", "kind: field required"),
        ({"format": 99}, "damaged", "results.json has format 99"),
    ],
)
def test_unusable_results_are_listed_and_not_averaged(tmp_path, results, status, problem):
    study = study_with(tmp_path, {}, {"seed": 1, "scores": {"mig": 0.9}, "results": results})
    [left] = left_out(study.records)
    assert (left.status, left.label, left.seed) == (status, "beta_vae β=4", 1)
    assert problem in left.problem
    assert study.groups[0].values("mig") == [0.2]
    assert runs_table([study], study.records)["mig"].tolist() == [0.2, None]


@pytest.mark.parametrize("content", [None, b"\xff\xfe", b'{"format": 1}'])
@pytest.mark.parametrize("file", ["config_file", "results_file"])
def test_broken_files_are_listed_without_their_path(tmp_path, file, content):
    path = getattr(write_run(tmp_path / "run"), file)
    path.unlink() if content is None else path.write_bytes(content)
    [left] = left_out(study_of(tmp_path).records)
    assert left.status == ("pending" if (file, content) == ("results_file", None) else "damaged")
    assert str(tmp_path) not in left.problem


def test_the_plain_vae_sits_on_the_beta_axis(tmp_path):
    others = [{"model": model("vae")}, {"model": FACTOR}, {"model": model("recipe", beta=FALLING)}]
    [axis] = swept_axes(study_with(tmp_path, {"beta": 16}, {"beta": 4}, *others))
    assert (axis.name, list(axis.lines), axis.ticks) == ("β", ["beta_vae"], [1, 4, 16])


def test_schedules_that_differ_in_their_end_form_an_axis(tmp_path):
    rising = [model("annealed_vae", capacity=FALLING | {"start": 0, "end": end}) for end in (100, 5, 25)]
    study = study_with(tmp_path, *({"model": one} for one in rising))
    assert [(axis.name, axis.ticks) for axis in swept_axes(study)] == [("capacity", [5, 25, 100])]
    assert study.groups[0].label == "capacity=0→5 linear"


def test_a_grid_has_a_line_for_each_other_value(tmp_path):
    study = study_with(tmp_path, *({"beta": beta, "lr": lr} for beta in (1, 4) for lr in (0.1, 0.2, 0.3)))
    assert [list(axis.lines) for axis in swept_axes(study)] == [["lr=0.1", "lr=0.2", "lr=0.3"], ["β=1", "β=4"]]


def test_two_versions_of_a_score_are_never_pooled(tmp_path):
    new = {"about": {"mine": {"version": 2, "higher_is_better": True}}}
    study = study_with(tmp_path, {"scores": {"mine": 0.9}}, {"seed": 1, "scores": {"mine": 0.4}, "results": new})
    [group], [warning] = study.groups, study.warnings()
    assert (group.estimate("mine").mean, group.estimate("mine_v1").mean) == (0.4, 0.9)
    assert (study.title("mine_v1"), "older definition of mine" in warning) == ("mine, version 1", True)


def test_a_users_names_never_replace_a_column(tmp_path):
    write_seeds(tmp_path, {"seed": [7.0], "kl": [8.0]}, results={"diagnostics": {"kl": 9}}, status="mine", mean=1)
    study = study_of(tmp_path)
    [row] = runs_table([study], study.records).to_dict("records")
    assert [row[key] for key in ("seed", "score.seed", "score.kl", "kl", "config.status")] == [0, 7, 8, 9, "mine"]
    assert summary_table([study]).columns.is_unique


def test_what_a_metric_found_in_the_codes_is_no_change_in_the_way_of_scoring(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(2):
        factors = rng.normal(size=(200, 2))
        codes = factors[:, : seed + 1] + rng.normal(size=(200, 1))
        codes[0] += 1e6 * seed
        report = disent.score(codes=codes, factors=factors, metrics=["ridge", "mcc", "coverage"]).to_dict()
        write_run(tmp_path / str(seed), report["scores"], {"settings": report["settings"]}, seed=seed)
    first, second = load_records([tmp_path])
    assert first.methods == second.methods
