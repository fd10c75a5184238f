"""Datasets read from files, converted once and cached."""
