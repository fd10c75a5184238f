"""The comparison as it is printed."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from disent.auditing.findings import listed
from disent.reports.featured import shown_run
from disent.reports.study import Study
from disent.reports.text import INTERVALS, shorten
from disent.reports.verdict import MEANING, Verdict
from disent.utils.terminal import make_console
from disent.utils.text import count

MOST_SETTINGS = 12
MOST_LEFT_OUT = 10
MOST_LATENTS = 16
LONGEST_WORD = 28


def print_comparison(study: Study, verdict: Verdict) -> None:
    console = make_console()
    for warning in study.warnings():
        make_console(stderr=True).print(f"warning: {warning}", style="yellow", soft_wrap=True)
    console.print(study.overview(), style="bold")
    if study.groups:
        for table in _tables(study, console.width):
            console.print("", table, sep="\n")
        notes = [INTERVALS, study.usual_note(), study.cap_note(MOST_SETTINGS)]
        console.print(f"\n{' '.join(filter(None, notes))}", style="dim")

    main, *rest = verdict.summary()
    console.print(f"\n{main}", style="bold")
    for line in [*rest, *verdict.agreement()[:1]]:
        console.print(line)
    if not verdict.pairs.empty:
        console.print(MEANING, style="dim")

    if study.headline == "udr":
        console.print("\nEach active latent, and how many of the setting's seeds have it:", style="bold")
        for group in study.top(MOST_SETTINGS):
            if (record := shown_run(study, group)).recurrence:
                console.print(f"  {group.label}, seed {record.seed}: {listed(record.recurring(), MOST_LATENTS)}")

    if study.left_out:
        console.print(f"\n{count(len(study.left_out), 'run')} left out:", style="bold")
        for record in study.left_out[:MOST_LEFT_OUT]:
            console.print(f"  {record.name}: {record.status} ({record.problem})", soft_wrap=True)
        if more := study.left_out[MOST_LEFT_OUT:]:
            console.print(f"  and {len(more):,} more, listed in runs.csv")


def _tables(study: Study, width: int) -> Iterator[Table]:
    """A column for each setting, in as many tables as the terminal needs so that no number is cut."""
    keys = [*study.scores, *study.diagnostics]
    names = ["seeds", *(shorten(key, LONGEST_WORD) for key in keys)]
    groups = study.top(MOST_SETTINGS)
    columns = {g.label: [str(len(g.records)), *(" ".join(study.mean(g, key)).strip() for key in keys)] for g in groups}
    while columns:
        table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        room, shown = width - max(map(cell_len, names)), [names]
        for label, cells in list(columns.items()):
            needed = max(len("seeds"), *map(len, cells), *(min(cell_len(word), LONGEST_WORD) for word in label.split()))
            if (room := room - needed - 2) < 0 and len(shown) > 1:
                break
            table.add_column(Text(label), justify="right", width=needed, overflow="fold")
            shown.append(columns.pop(label))
        for number, row in enumerate(zip(*shown, strict=True)):
            table.add_row(*map(Text, row), end_section=number == len(study.scores))
        yield table
