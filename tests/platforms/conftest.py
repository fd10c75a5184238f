collect_ignore_glob = ["pretend_*.py"]  # they change torch for good, so they run in a process of their own
