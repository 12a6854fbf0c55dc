# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Explore a study
#
# This notebook is yours: the pipeline never changes it. Set `directory` to any study in `results/`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns

import dgetlab as dl

directory = min(Path().glob("*/traces.parquet")).parent
results = dl.load_results(directory)
results.traces.head()

# %% [markdown]
# A case is one data set, objective, graph, number of nodes, weight rule and partition. Take the first.

# %%
cases = results.traces.groupby(["dataset", "objective", "graph", "nodes", "weights", "partition"], sort=False)
name, case = next(iter(cases))
figure, axes = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained")
for ax, cost in zip(axes, ["samples", "rounds", "bits"], strict=True):
    dl.plot_curves(case, ax, metric="gap", cost=cost)
axes[0].legend()
print(name)

# %% [markdown]
# What it costs to reach a gap, and the paired ratio to the first method:

# %%
costs = dl.cost_to_target(case)
costs[costs.cost == "samples"][["target", "method", "reached", "median", "ratio", "low", "high"]]

# %% [markdown]
# The final values as mean and standard deviation over the seeds, and each seed's final gap:

# %%
summary = dl.summarize_final_values(case)
summary[summary.quantity == "gap"][["method", "mean", "std", "seeds", "diverged"]]

# %%
figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
points = dl.plot_spread(case, ax, metric="gap")

# %% [markdown]
# The traces are a tidy table, so seaborn plots them directly. This heat map has each method's median gap, as a power
# of ten, over the quarters of its run.

# %%
last_iterations = case.groupby("method").iteration.transform("max")
quarters = (4 * case.iteration / last_iterations.clip(lower=1)).clip(upper=3).astype(int) + 1
gaps = case.assign(quarter=quarters).pivot_table("gap", "method", "quarter", aggfunc="median", sort=False)
figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
exponents = np.log10(gaps.where((gaps > 0) & (gaps < np.inf)))
ax = sns.heatmap(exponents, annot=True, fmt=".1f", cmap="viridis_r", cbar_kws={"label": "log₁₀ gap"}, ax=ax)

# %% [markdown]
# This table has a row for each run, with every property that the study varies. Draw a result against one of its
# columns with `dl.plot_sweep(runs, ax, "spectral_gap")`, or over two with `dl.plot_heat_map(runs, ax, x, y)`.

# %%
runs = dl.summarize_runs(results)
runs.head()

# %% [markdown]
# What made each run:

# %%
results.record["runs"][0]
