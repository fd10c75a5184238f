"""Runs compared across settings and seeds. Only `disent.compare`, the command and its CSV files are public.

folders -> records -> datasets -> a study of each (groups of seeds) -> verdict -> terminal, tables, page, latex, paper
"""
