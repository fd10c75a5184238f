"""Self-contained HTML pages and spreadsheet-safe CSV files, shared by the reports. Not public."""

from disent.pages.html import embed, render
from disent.pages.tables import write_csv

__all__ = ["embed", "render", "write_csv"]
