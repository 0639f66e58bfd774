"""Compiled inner loops.

They work on rows of a CSR pattern: ``indptr`` delimits each row's entries and ``rows`` lists the rows
to visit. ``outcomes`` holds what each entry is worth to the agent, and ``kernel`` takes nature's reply.
Index arrays are unsigned, which spares numba a test for negative indices.
"""
