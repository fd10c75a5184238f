from disent.reports.settings import setting_title, split_labels  # noqa: F401
