import base64
import contextlib
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports.made_runs import furnish, model, study_of, write_run, write_seeds
from scipy import stats

from disent.cli import main
from disent.cli.compare import end_sweep
from disent.plots.grids import to_bytes
from disent.reports import api, featured, paper, terminal
from disent.reports import page as report
from disent.reports.verdict import Verdict
from disent.utils.outputs import RECORD

HOSTILE = "=1+1<script>alert(1)</script>[bold]$\\bad$:smile:\x1b[2J漢"
MIGS = {1: [0.02, 0.03, 0.01], 4: [0.34, 0.30, 0.32], 16: [0.06, 0.03, 0.03]}
# Whether each label is cut, or is not level with the picture of its own latent.
LABELS_OFF_THEIR_ROWS = """[...document.querySelectorAll('.tiles span')].map(label => {
    const picture = [...label.parentNode.querySelectorAll('img')].find(
        image => image.alt.startsWith(`Traversal of ${label.firstChild.textContent.trim()} for`))
    const middle = element => { const box = element.getBoundingClientRect(); return box.top + box.height / 2 }
    return Math.abs(middle(label) - middle(picture)) > 1 || label.scrollWidth > label.clientWidth
})"""


def compare(*args):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["compare", *map(str, args)]) == 0
    return printed.getvalue()


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A folder that has been compared, and what was printed."""
    folder = tmp_path_factory.mktemp("sweep")
    for beta, values in MIGS.items():
        runs = [furnish(run) for run in write_seeds(folder / f"beta-{beta}", {"mig": values}, beta=beta)]
    runs[0].history_file.write_text("{")
    for run in runs:
        run.tiles_file.write_bytes(run.tiles_file.read_bytes()[:200])
    odd = furnish(write_run(folder / "odd", {"mig": 0.1, HOSTILE: 0.5}, model=model(HOSTILE)))
    odd.write_latent_names({"z0": "a name that wraps to many lines in any font"})
    write_run(folder / "@failed", results={"status": "failed", "error": HOSTILE}, beta=64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "160")
        patch.setattr(api, "write_figures", lambda *_: None)  # those for a paper have tests of their own
        return folder, compare(folder)


@pytest.mark.slow
def test_the_terminal_has_means_deviations_verdict_and_what_was_left_out(sweep):
    printed = " ".join(sweep[1].split())
    assert "seeds 1 3 3 3 mig 0.100 0.020 ± 0.010 0.320 ± 0.020 0.040 ± 0.017" in printed
    assert "It is likely ahead of beta_vae β=16 and beta_vae β=1" in printed
    assert "@failed: failed (=1+1<script>alert(1)</script>[bold]$\\bad$:smile:\\x1b[2J漢)" in printed
    assert "\x1b[2J" not in printed


@pytest.mark.slow
def test_a_narrow_terminal_cuts_no_number(sweep, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "60")
    study = study_of(sweep[0])
    terminal.print_comparison([Verdict(study)], study.records)
    printed = capsys.readouterr().out
    assert all(cell in printed for cell in ["0.020 ± 0.010", "0.320 ± 0.020", "0.040 ± 0.017"])


@pytest.mark.slow
def test_the_csv_files_agree_with_each_other_and_with_scipy(sweep):
    runs, summary = (pd.read_csv(sweep[0] / name) for name in ("runs.csv", "summary.csv"))
    assert list(runs)[:8] == ["run", "setting", "seed", "status", "problem", "step", "seconds", "mig"]
    assert list(summary)[:8] == ["setting", "score", "seeds", "mean", "std", "low", "high", "chance"]
    assert runs["status"].value_counts().to_dict() == {"finished": 10, "failed": 1}
    migs = summary[summary["score"] == "mig"].set_index("setting")
    assert runs.groupby("setting")["mig"].mean().dropna().to_dict() == pytest.approx(migs["mean"].to_dict())
    row = migs.loc["beta_vae β=16"]
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(MIGS[16], 0).confidence_interval())
    assert (row["seeds"], row["chance"], row["model.beta"]) == pytest.approx((3, 0.01, 16))
    assert not any(
        str(cell).startswith(("=", "@")) for table in (runs, summary) for cell in [*table, *table.values.flat]
    )


@pytest.mark.slow
def test_the_page_in_a_browser(sweep, page):
    events = []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    address = (sweep[0] / "report.html").as_uri()
    page.goto(address)
    assert events == [address]
    assert page.locator("script").count() == 0
    assert "<script>alert(1)</script>" in page.inner_text("#left-out")
    assert "is likely ahead of beta_vae β=16 and beta_vae β=1" in page.inner_text("#verdict")
    assert "z0 depends on x and y." in page.inner_text("#audit")
    assert "No readable history: beta-16/seed-0" in page.inner_text("#curves")
    assert "missing or damaged" in page.inner_text("#traversals")
    assert "No UDR: it needs 3 seeds" in page.inner_text("#udr")
    assert str(sweep[0]) not in page.content()

    plots = [page.locator(f"#{section} img").count() for section in ("scores", "trade-offs", "curves", "traversals")]
    assert plots == [2, 1, 1, 6]
    sections = page.evaluate("[...document.querySelectorAll('section')].map(part => part.id)")
    assert sections[:6] == ["verdict", "scores", "traversals", "udr", "means", "variance"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    source = page.get_by_alt_text("Traversal of z1 for beta_vae β=4").get_attribute("src")
    assert Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).getpixel((5, 5))[0] == 2  # median
    assert base64.b64encode((sweep[0] / "scores.png").read_bytes()).decode() in page.content()

    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for font in ("15px sans-serif", "30px monospace"):
            page.evaluate("font => document.body.style.font = font", font)
            assert page.evaluate(LABELS_OFF_THEIR_ROWS) == [False] * 6
        page.evaluate("document.body.style.font = ''")


def test_limits_are_stated_and_the_csv_files_have_none(tmp_path, monkeypatch, no_drawing):
    monkeypatch.setattr(report, "MOST_ROWS", 13)
    for beta in range(14):
        write_run(tmp_path / str(beta), {"mig": beta / 100}, beta=beta)
    assert "the 12 best by MIG of 14 settings" in " ".join(compare(tmp_path).split())
    html = (tmp_path / "report.html").read_text()
    assert "the 13 best by MIG of 14 settings" in html
    assert html.count("is missing or damaged") == 12
    assert "β=0<" not in html
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 14


def test_a_large_picture_is_made_smaller(tmp_path):
    run = write_run(tmp_path)
    run.pictures.mkdir()  # as in format 1, which has the picture alone
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (400, 400, 3), dtype=np.uint8)).save(run.traversal)
    assert len(featured.traversal(study_of(tmp_path).used[0]).strips()[0][2]) < run.traversal.stat().st_size / 2


@pytest.mark.parametrize(
    ("args", "out"),
    [(["a"], "a"), (["a/run"], "comparison"), (["a", "b"], "comparison"), (["a", "--out", "x/y", "b"], "x/y")],
)
def test_where_the_files_go_even_if_no_run_has_finished(tmp_path, monkeypatch, args, out):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_run(tmp_path / name / "run", results={"status": "running"})
    assert "No run has finished" in compare(*args)
    assert {path.name for path in (tmp_path / out).glob("[!.]*.*")} == {"report.html", "runs.csv", "summary.csv"}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["run/config.yaml"], "is not a folder"),
        (["run", "empty"], "no run at or below empty"),
        (["run", "--out", "run/config.yaml"], "cannot write to the folder"),
    ],
)
def test_bad_folders_are_named(tmp_path, monkeypatch, capsys, args, cause):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    assert main(["compare", *args]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["summary.csv", "table.tex", "report.html", "scores.png", "figures/mig-by-setting.pdf"]
)
def test_a_users_own_file_is_never_replaced(tmp_path, capsys, no_drawing, name):
    write_run(tmp_path / "run")
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("written by hand")
    assert main(["compare", str(tmp_path)]) == 1
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "written by hand"
    assert not (tmp_path / "runs.csv").exists()


def test_files_without_a_record_are_known_by_their_content_and_stale_ones_go(tmp_path, monkeypatch):
    """As in a folder that an earlier release compared."""
    monkeypatch.setattr(report, "draw", lambda *_: to_bytes(Image.new("L", (8, 8))))
    monkeypatch.setattr(paper, "draw", lambda build, form, dpi, creator: creator.encode())
    write_run(tmp_path / "run", {"mig": 0.2, "r2": 0.5})
    compare(tmp_path)
    (tmp_path / RECORD).unlink()
    shutil.copy(tmp_path / "figures/r2-by-setting.pdf", tmp_path / "figures/kept.pdf")
    monkeypatch.setattr(report, "draw", lambda *_: to_bytes(Image.new("L", (9, 9))))
    write_run(tmp_path / "other", seed=1)
    compare(tmp_path, "--metrics", "mig")
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 2
    assert {file.stem for file in (tmp_path / "figures").iterdir()} == {"mig-by-setting", "kept"}


def test_no_file_holds_an_absolute_path(tmp_path, no_drawing):
    home = tmp_path / "home" / "some one"
    data = {
        "name": "file",
        "_target_": "disent.data.ImageFile",
        "path": f"{home}/x.npy",
        "factors_path": f"{home}/y.csv",
    }
    for seed in range(3):
        furnish(write_run(home / "runs" / str(seed), seed=seed, data=data, model=model(prior=[f"{home}/w.pt"])))
    write_run(tmp_path / "more" / "runs" / "0", results={"status": "failed", "error": f"cannot read {home}/x.npy"})
    compare(home / "runs" / "0", home / "runs", tmp_path / "more", "--out", tmp_path / "out")
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert not [
        file for file in files if b"some one" in file.read_bytes() or tmp_path.name.encode() in file.read_bytes()
    ]
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert runs["run"].tolist() == ["0", "runs/1", "runs/2", "more/runs/0"]
    assert (runs["data.path"][0], runs["problem"][3]) == ("x.npy", "cannot read x.npy")


def test_a_sweep_ends_with_three_named_scores_and_explains_only_what_it_says(tmp_path, capsys, no_drawing):
    scores = {"r2": 0.9, "factor_vae_score": 0.8, "dci_disentanglement": 0.3, "mig": 0.1, "mig_aligned": 0.37}
    for beta in (1, 4):
        furnish(write_run(tmp_path / str(beta), scores, beta=beta))
    (tmp_path / "table.tex").write_text("written by hand")
    end_sweep(tmp_path)
    printed, warned = (" ".join(text.split()) for text in capsys.readouterr())
    assert "β=1 0.100 0.300 0.800 50.0 β=4 0.100" in printed
    assert all(words in printed for words in ["MIG", "FactorVAE", "too few seeds", "mean MIG of 0.37.", "All scores:"])
    assert not any(words in printed for words in ["±", "likely", "r2", "dci_"])
    assert "table.tex" in warned
    assert "--out FOLDER" in printed


def test_the_files_are_written_even_if_nobody_reads_the_table(tmp_path, monkeypatch):
    write_run(tmp_path / "run", results={"status": "running"})
    monkeypatch.setattr(terminal, "print_comparison", lambda *_: sys.exit(1))  # as rich does on a closed pipe
    with pytest.raises(SystemExit):
        main(["compare", str(tmp_path)])
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_it_runs_without_torch_or_hydra(tmp_path):
    write_run(tmp_path / "run", {})
    blocked = "import sys; sys.modules.update(torch=None, hydra=None); from disent.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", blocked, "compare", tmp_path], check=True, capture_output=True)
    assert (tmp_path / "report.html").exists()
