import base64
import contextlib
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports.made_runs import furnish, model, study_of, write_run, write_seeds
from scipy import stats

from disent.cli import main
from disent.reports import api, featured, terminal
from disent.reports import page as report
from disent.reports.verdict import Verdict

HOSTILE = "=1+1<script>alert(1)</script>[bold]$\\bad$:smile:\x1b[2J漢"
MIGS = {1: [0.02, 0.03, 0.01], 4: [0.34, 0.30, 0.32], 16: [0.06, 0.03, 0.03]}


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
    furnish(write_run(folder / "odd", {"mig": 0.1, HOSTILE: 0.5}, model=model(HOSTILE)))
    write_run(folder / "@failed", results={"status": "failed", "error": HOSTILE}, beta=64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "160")
        patch.setattr(api, "write_figures", lambda *_: None)  # those for a paper have tests of their own
        return folder, compare(folder)


@pytest.mark.slow
def test_the_terminal_has_means_intervals_verdict_and_what_was_left_out(sweep):
    printed = " ".join(sweep[1].split())
    assert "seeds 1 3 3 3 mig 0.100 0.020 [0, 0.045] 0.320 ± 0.050 0.040 [0, 0.083]" in printed
    assert "It is likely ahead of beta_vae β=16 and beta_vae β=1" in printed
    assert "@failed: failed (=1+1<script>alert(1)</script>[bold]$\\bad$:smile:\\x1b[2J漢)" in printed
    assert "\x1b[2J" not in printed


@pytest.mark.slow
def test_a_narrow_terminal_cuts_no_number(sweep, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "60")
    study = study_of(sweep[0])
    terminal.print_comparison(study, Verdict(study))
    printed = capsys.readouterr().out
    assert all(cell in printed for cell in ["0.020 [0, 0.045]", "0.320 ± 0.050", "0.040 [0, 0.083]"])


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
    assert plots == [2, 1, 1, 3]
    sections = page.evaluate("[...document.querySelectorAll('section')].map(part => part.id)")
    assert sections[:4] == ["verdict", "scores", "traversals", "udr"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    source = page.get_by_alt_text("Latent traversals of beta_vae β=4").get_attribute("src")
    assert Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).getpixel((0, 0))[0] == 2  # median
    assert base64.b64encode((sweep[0] / "scores.png").read_bytes()).decode() in page.content()

    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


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
    assert len(featured.traversal(study_of(tmp_path).used[0]).source()) < run.traversal.stat().st_size / 2


@pytest.mark.parametrize(
    ("args", "out"),
    [(["a"], "a"), (["a/run"], "comparison"), (["a", "b"], "comparison"), (["a", "--out", "x/y", "b"], "x/y")],
)
def test_where_the_files_go_even_if_no_run_has_finished(tmp_path, monkeypatch, args, out):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_run(tmp_path / name / "run", results={"status": "running"})
    assert "No run has finished" in compare(*args)
    assert {path.name for path in (tmp_path / out).glob("*.*")} == {"report.html", "runs.csv", "summary.csv"}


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
