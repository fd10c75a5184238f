"""--metrics, table.tex and figures/."""

import re
import statistics
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from reports.made_runs import furnish, model, study_of, write_run, write_seeds

import disent
from disent.cli import main
from disent.plots.grids import Caption, Label, grid, to_bytes
from disent.reports import figures, latex, paper
from disent.reports.featured import Featured
from disent.reports.trends import score_axes
from disent.runs.folder import find_runs

SCORES = {
    1: {"mig": [0.02, 0.03, 0.01], "dci_disentanglement": [0.1, 0.2, 0.3], "dci_completeness": [0.1, 0.11, 0.12]},
    4: {"mig": [0.34, 0.30, 0.32], "dci_disentanglement": [0.2, 0.3, 0.4], "dci_completeness": [0.5, 0.51, 0.52]},
    16: {"mig": [0.11, 0.10, 0.09], "dci_disentanglement": [0.1, 0.3, None], "dci_completeness": [0.4, 0.5, 0.6]},
}


@pytest.fixture
def sweep(tmp_path):
    for beta, scores in SCORES.items():
        for run in write_seeds(tmp_path / f"beta-{beta}", scores, beta=beta):
            furnish(run)
    return tmp_path


def table(folder, **options):
    """The cells of table.tex below its heading, and all its text."""
    text = latex.latex_table(disent.compare(folder, **options).verdicts)
    assert text.isascii()
    rows = text.split("\\midrule\n")[1].split("\\bottomrule")[0].splitlines()
    return [row.removesuffix(r" \\").split(" & ") for row in rows], text


def test_the_table_has_deviations_and_is_bold_only_for_a_lead_over_every_other(sweep):
    rows, _ = table(sweep)
    assert [row[:2] for row in rows] == [[rf"{{\ensuremath{{\beta}} = {beta}}}", "3"] for beta in SCORES]
    for row, scores in zip(rows, SCORES.values(), strict=True):
        for cell, values in zip(row[2:], scores.values(), strict=True):
            values = [value for value in values if value is not None]
            numbers = list(map(float, re.findall(r"\d\.\d+", cell)))
            assert numbers == pytest.approx([statistics.mean(values), statistics.stdev(values)], abs=5e-4)
    # On completeness β = 4 is far ahead of β = 1, but not of β = 16.
    assert [(r, c) for r, row in enumerate(rows) for c, cell in enumerate(row) if "mathbf" in cell] == [(1, 2)]
    assert rows[2][3].endswith("(n=2)}")


def test_the_lowest_is_bold_where_lower_is_better_and_names_are_escaped(tmp_path):
    about = {"about": {"my_loss": {"higher_is_better": False, "range": [0, None], "metric": "mine"}}}
    for name, level in [("[a]_&%#$\\x{~^", 1), ("b", 5)]:
        for seed in range(3):
            write_run(tmp_path / f"{level}-{seed}", {"my_loss": level + seed / 10}, about, seed=seed, model=model(name))
    rows, text = table(tmp_path, metrics=["mine"])
    assert rows[0][0] == r"{[a]\_\&\%\#\${\textbackslash}x\{{\textasciitilde}{\textasciicircum}}"
    assert ["mathbf" in row[2] for row in rows] == [True, False]
    assert r"{my\_loss} $\downarrow$" in text


def test_metrics_choose_and_order_the_scores_without_easing_the_tests(sweep):
    whole, some = disent.compare(sweep), disent.compare(sweep, metrics="dci_completeness, dci,kl")
    assert some.studies[0].main_scores == ["dci_completeness", "dci_disentanglement", "kl"]
    assert "On DCI completeness, β=4" in some.verdict
    assert "mig" not in {*some.summary["score"], *some.runs}
    assert some.verdicts[0].pairs.equals(whole.verdicts[0].pairs.query("score != 'mig'"))


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [("mgi", "did you mean 'mig'"), ("sap", "no finished run has"), (",", "no metric"), ("kl", "cannot rank")],
)
def test_bad_metrics_are_named_before_anything_is_written(sweep, capsys, metrics, cause):
    assert main(["compare", str(sweep), "--metrics", metrics]) == 1
    assert cause in capsys.readouterr().err
    assert not (sweep / "runs.csv").exists()


@pytest.mark.slow
def test_figures_are_a_column_wide(sweep):
    folder = sweep / "figures"
    (sweep / "beta-4/seed-2/names.yaml").write_text("z1: $mile")
    study = disent.compare(sweep, metrics=["mig"]).studies[0]
    paper.write_figures(study, Featured(study), folder, "svg")
    names = {"mig-by-beta", "mig-by-step", "reconstruction-by-step", "rate-distortion", "traversals"}
    assert {file.stem for file in folder.iterdir()} == names
    texts = {}
    for file in folder.iterdir():
        root = ElementTree.parse(file).getroot()
        assert root.get("width") == f"{3.25 * 72:g}pt"
        assert min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", file.read_text(encoding="utf-8")))) >= 7
        texts[file.stem] = {node.text for node in root.findall(".//{*}text")}
    assert {"MIG", "β (log scale)", "chance"} <= texts["mig-by-beta"]
    assert {"β = 4", "seed 2, MIG 0.320", "z0 ~ scale", "$mile", "1/3"} <= texts["traversals"]


@pytest.mark.slow
def test_a_pdf_has_no_type_3_font_and_a_png_has_print_resolution(tmp_path):
    write_run(tmp_path / "run")
    comparison = disent.compare(tmp_path)
    for form in ("pdf", "png"):
        paper.write_figures(comparison.studies[0], Featured(comparison.studies[0]), tmp_path / "figures", form)
    pdf = (tmp_path / "figures" / "mig-by-setting.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert Image.open(tmp_path / "figures" / "mig-by-setting.png").width == 1300
    with pytest.raises(disent.DisentError, match="choose from: pdf, svg, png"):
        comparison.save(tmp_path, "eps")


def test_an_older_run_gives_the_tiles_of_its_picture_and_a_tall_figure_is_split(sweep, monkeypatch):
    labels = [Label(["z0  KL 2.00", "~ scale"]), Label(["z7  KL 1.00", ""])]
    picture = to_bytes(grid([np.full((9, 1, 64, 64), 0.5)] * 2, labels, Caption("A title", "MIG 0.1", "8 inactive")))
    for run in find_runs(sweep / "beta-1"):
        run.tiles_file.unlink()
        run.pictures.mkdir()
        run.traversal.write_bytes(picture)
    study = study_of(sweep)
    featured = Featured(study)
    tiles = np.asarray(featured.traversals[0][2].tiles.convert("L"))
    assert tiles.shape == (2 * 66 - 2, 9 * 66 - 2)
    assert (tiles == 128).sum() == 18 * 64 * 64
    monkeypatch.setattr(paper, "TALLEST", 2)
    assert list(map(len, paper._pages(study, featured))) == [2, 1]


def test_an_interval_past_the_possible_is_marked_in_the_figure(tmp_path):
    write_seeds(tmp_path / "a", {"factor_vae_score": [0.25, 0.45]}, beta=1)  # 0.35 ± 1.27
    write_seeds(tmp_path / "b", {"factor_vae_score": [0.40, 0.41, 0.42]}, beta=4)
    study = study_of(tmp_path)
    figure = figures.scores(study, score_axes(study)[0], ["factor_vae_score"])
    marks = {tuple(point) for drawn in figure.axes[0].collections for point in drawn.get_offsets().tolist()}
    assert {x for x, y in marks if y in figure.axes[0].get_ylim()} == {1}
    assert {(1, end) for end in figure.axes[0].get_ylim()} <= marks
    assert "CI runs off" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_terminal_the_page_and_the_table_put_the_deviation_after_the_sign(sweep, capsys, no_drawing):
    assert main(["compare", str(sweep)]) == 0
    page = re.sub(r"<[^>]*>", "", (sweep / "report.html").read_text(encoding="utf-8"))
    for text in (capsys.readouterr().out, page):
        assert "0.320 ± 0.020" in " ".join(text.split())
    assert r"{0.320}\,{\scriptstyle\pm 0.020}" in (sweep / "table.tex").read_text()


def test_one_plain_sweep_draws_mig_as_trained_and_with_its_axes_solved(tmp_path):
    for beta, mig in [(1, 0.1), (4, 0.2)]:
        write_run(tmp_path / str(beta), {"mig": mig, "mig_aligned": mig + 0.25}, beta=beta)
    study = disent.compare(tmp_path, metrics="mig").studies[0]
    figure = figures.scores(study, score_axes(study)[0], ["mig"])
    curves = [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert [0.1, 0.2] in curves
    assert [0.35, 0.45] in curves
    assert figure.axes[0].get_ylim()[1] > 0.45
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == ["as trained", "axes solved"]
