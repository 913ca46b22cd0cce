"""Measurements of speed, memory and skill. docs/results.md gives their figures."""

import os

for library in ("OMP", "OPENBLAS", "MKL"):  # as the `remem` command does
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
