"""Runs compared across settings and seeds. Only `disent.compare`, the command and its CSV files are public.

folders -> records -> study (groups of seeds) -> verdict -> terminal, tables, page, latex and paper
"""
