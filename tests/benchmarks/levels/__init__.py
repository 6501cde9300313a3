"""The level and the power of every default p-value.

    python -m tests.benchmarks.levels --runs 1000 --more 3000
    python -m tests.benchmarks.levels --runs 200 --only mi_test --designs

Each module here that has a list `STUDIES` of `Study` takes part.
"""

from tests.benchmarks.levels.study import Study, all_studies

__all__ = ["Study", "all_studies"]
