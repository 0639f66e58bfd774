"""Logged episodes: reading, writing, simulating, and extracting them from MIMIC-IV.

Errors in this package name columns, row numbers and counts, never what a cell holds.
"""
