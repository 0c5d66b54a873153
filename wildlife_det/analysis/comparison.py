"""Whether variants differ by more than their seeds do."""

from collections.abc import Sequence
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd
from scipy import stats

from wildlife_det.analysis.runs import load_runs
from wildlife_det.analysis.variants import name_variants
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.runs.metrics import HIGHER_IS_BETTER, LOWER_IS_BETTER


def compare_runs(
    runs: pd.DataFrame | str | Path,
    *,
    metric: str = "map",
    baseline: str | None = None,
    by: str | Sequence[str] | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """A row per variant: the mean and spread over its seeds, and its difference from the baseline.

    The intervals are Welch's, widened by Bonferroni's rule so that all of them hold at once.

    Args:
        runs: What ``load_runs`` gave, or some of its rows, or a source for it.
        metric: The column to compare.
        baseline: A variant's name, or any part of it that no other has. By default the first.
        by: The columns that make a variant; a seed's runs are averaged over all else. By default every setting.
        confidence: The chance that every interval holds its true difference.

    Returns:
        Indexed by variant, with ``seeds``, ``mean``, ``std``, ``difference``, ``low``, ``high`` and ``verdict``.
    """
    runs = runs if isinstance(runs, pd.DataFrame) else load_runs(runs)
    check_choice("metric", metric, list(runs.select_dtypes("number")))
    check_number("confidence", confidence, low=0.5, high=0.9999)
    runs = _comparable(runs, metric)
    names = name_variants(runs) if by is None else _named_by(runs, [by] if isinstance(by, str) else list(by))
    # Two runs with the same seed are not independent, so they count once.
    by_seed = runs.assign(variant=names).groupby(["variant", "seed"], sort=False)[metric].mean()
    table = by_seed.groupby("variant", sort=False).agg(seeds="count", mean="mean", std="std")
    first = _find_baseline(list(table.index), baseline)
    table = table.loc[[first, *table.index.drop(first)]]

    table["difference"] = table["mean"] - table.at[first, "mean"]
    margin = _margins(table, 1 - (1 - confidence) / max(1, len(table) - 1))
    table["low"], table["high"] = table["difference"] - margin, table["difference"] + margin
    table.loc[first, ["difference", "low", "high"]] = np.nan
    table["verdict"] = [_verdict(metric, low, high) for low, high in zip(table["low"], table["high"], strict=True)]
    table.loc[first, "verdict"] = "baseline"
    return table


def _comparable(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    usable = (runs["status"] == "finished") & runs[metric].notna()
    if not usable.any():
        raise UserError(f"No finished run has a {metric}. The status and error columns of load_runs say why.")
    if not usable.all():
        names = ", ".join(runs.loc[~usable, "run"].head(5))
        warn(
            f"{(~usable).sum()} of {len(runs)} runs are unfinished or have no {metric}, and are left out: {names}",
            stacklevel=3,
        )
    runs = runs[usable]
    if runs["data_fingerprint"].nunique() > 1:
        names = ", ".join(runs.drop_duplicates("data_fingerprint")["run"].head(5))
        warn(
            f"These runs' data fingerprints differ: {names}. They had other images, labels or splits, so a difference"
            " may come from the data.",
            stacklevel=3,
        )
    return runs


def _named_by(runs: pd.DataFrame, columns: list[str]) -> list[str]:
    for column in columns:
        check_choice("by", column, list(runs))
    rows = runs[columns].astype(object).where(runs[columns].notna(), "default").to_numpy()
    return [" ".join(f"{column}={value}" for column, value in zip(columns, row, strict=True)) for row in rows]


def _find_baseline(names: list[str], baseline: str | None) -> str:
    if baseline is None:
        return names[0]
    words = set(str(baseline).split())
    whole_words = [name for name in names if words <= {*name.split(), *name.replace("=", " ").split()}]
    for matches in ([baseline] * (baseline in names), whole_words, [name for name in names if str(baseline) in name]):
        if len(matches) == 1:
            return matches[0]
    raise UserError(f"baseline={baseline} does not name one variant. Choose from: {'; '.join(names)}.")


def _margins(table: pd.DataFrame, confidence: float) -> pd.Series:
    """Half the width of Welch's interval for each row's difference from the first; NaN with a single seed."""
    variance = table["std"] ** 2 / table["seeds"]
    shares = variance**2 / (table["seeds"] - 1)
    total = variance + variance.iloc[0]
    freedom = total**2 / (shares + shares.iloc[0])
    return (stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(total)).mask(total == 0, 0.0)


def _verdict(metric: str, low: float, high: float) -> str:
    if np.isnan(low):
        return "too few seeds to tell"
    if low <= 0 <= high:
        return "no clear difference"
    if metric.partition("/")[0] in (*HIGHER_IS_BETTER, *LOWER_IS_BETTER):
        return "better" if (low > 0) != (metric in LOWER_IS_BETTER) else "worse"
    return "higher" if low > 0 else "lower"
