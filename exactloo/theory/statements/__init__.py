"""Checking the statements of the two papers exactly. Start at `calls.py`.

`check` builds a `Case` (`case.py`), tests a `Statement`'s conditions on it
(`conditions.py`), decides each `Inequality` (`statement.py`) and returns a `Check`
(`results.py`). The statements themselves are in the `kr_` modules, for Kearns and Ron,
and in `rubinstein_simma.py`.
"""
