n_jobs: -1  # runs at a time; by default as many as the cores, and any GPUs' memory, allow
