"""Runs compared across settings and seeds. Not public: use `disent compare` and its CSV files.

folders -> records -> study (groups of seeds) -> verdict and details -> terminal, tables and page
"""
