# %% [markdown]
# # Is O(m(n + √n/ε)) borne out?
#
# Sun, Lu and Hong (ICML 2020) prove that D-GET brings the *gap*, the squared gradient plus the nodes' disagreement,
# down to a time average of ε with O(m(n + √n/ε)) samples, on m nodes with n rows each.

# %%
from dgetlab.papers.dget.theory import figures
from dgetlab.papers.dget.theory.presentation import TheoryReport

report = TheoryReport("runs.parquet")
report.describe_summary()

# %%
report.show_figure(figures.build_corollary_chart)

# %% [markdown]
# Each panel varies one of m = 2, n = 1,600 and Δ/ε = 1,000. Δ is the starting loss minus the lowest possible loss, and
# C0′ is the constant of Theorem 1.
#
# After a note on [how we test](#How-we-test), the sections are:
#
# 1. [Corollary 1 on counted samples](#1.-Corollary-1-on-counted-samples)
# 2. [Theorem 1 and how tight it is](#2.-Theorem-1-and-how-tight-it-is)
# 3. [Why the square root](#3.-Why-the-square-root)
# 4. [A counterexample and a repair](#4.-A-counterexample-and-a-repair)
# 5. [Theorem 2 and Corollary 4](#5.-Theorem-2-and-Corollary-4)
# 6. [Real data](#6.-Real-data)
# 7. [The lemmas and identities](#7.-The-lemmas-and-identities)
#
# ## How we test
#
# Node i holds an iterate xᵢ and a loss fᵢ, the mean over its rows. A bar marks a mean over nodes, f is the mean of the
# fᵢ, and L bounds the curvature of every row. The gap is ‖(1/m) Σ ∇fᵢ(xᵢ)‖² + (1/m) Σ ‖xᵢ − x̄‖². D-GET takes a full
# gradient every q iterations, corrects it in between with batches of b rows, and moves with the step α. A step is
# *admissible* if the paper's Theorem 1 allows it. The paper numbers its equations through the main
# text and the supplement, and we use those numbers.
#
# On ordinary data an admissible step leaves so little noise that any method meets the bound. So we use the **signed
# quadratic**. It has one feature, and row j has the loss sⱼ(L − μ)(x − 1)²/2 + μx²/2, where half of the signs sⱼ are
# +1 and half −1. The mean loss is μx²/2, while a difference of gradients has the largest variance that L allows.
# All nodes start at x = 1, so Δ = μ/2. Its expectations obey a linear recursion, which we also solve exactly.

# %%
report.describe_constants()

# %% [markdown]
# Every statement has the form *measured ≤ bound*, and a **control** is a changed method that should break it. A
# **test** *holds* if its whole interval is within the bound and a control's whole interval is beyond it. A statement
# without a control is only a **consistency check**, and is listed apart. Intervals are 95% Student intervals over
# seeds. Where a verdict rests on several points, they are widened to hold for all of them together.
#
# ## 1. Corollary 1 on counted samples
#
# > With b = q = √n, the time-averaged gap reaches ε within m(n + 2√n · (C0′Δ/ε + 1)) samples.
#
# We run the simulator with 32 seeds and read the oracle's count when the mean of the time-averaged gap first
# reaches ε. The bound concerns the worst problem at each ε, so the problem flattens as ε falls: μ = 3/(Δ/ε). An
# exponent is the slope of a straight line fitted on logarithmic axes. It may exceed its prediction by 0.1, for the
# terms of lower order.
#
# We count the rows that are drawn, as the corollary's proof does. The paper's Definition 1 counts two oracle calls for
# a difference, which multiplies these samples by at most 1.5 and changes no exponent. Corollary 3 states the same rates
# for the algorithm's output, the iterate at a uniformly random index, whose expected gap is this time average.
# Corollary 2 states them for the gradient at x̄, through the inequality (63) of section 7.

# %%
report.show_tests("Corollary|Exponent of the samples")

# %%
report.show_consistency_checks("Corollary|Exponent of the samples")

# %% [markdown]
# NEXT takes a full gradient in every iteration, at D-GET's step. PSGD and GNSD get their best constant step and their
# best batch out of 1, 4 and 16 at each point, found with the exact recursion. Their samples do not depend on n, so they
# win when n is large and the accuracy is low. Their exponents describe this problem, and are not worst-case rates.

# %%
report.show_figure(figures.build_baselines_chart)

# %% [markdown]
# This is the paper's Table 1, with the measured exponents beside each rate. NEXT stands for the deterministic methods.
# The rates are upper bounds, so a measured exponent may be lower. The rounds of PSGD and GNSD are those of the choice
# with the fewest samples.

# %%
report.show_table_1()

# %% [markdown]
# ## 2. Theorem 1 and how tight it is
#
# > With b = q and an admissible step, the expected gap summed over any T iterations is at most C0′Δ.
#
# This is the real content of the corollary, whose exponents then follow by counting. In (a), n = 10,000, μ = L/100
# and b = 100, with 32 seeds. PSGD and GNSD take the same step and batch, and are controls: the theorem is not about
# them. In (b), the control keeps D-GET but takes b = 1 and q = n. Its runs have tails too heavy for a mean over
# seeds, so only the exact recursion can judge it.

# %%
report.show_figure(figures.build_theorem_1_chart)

# %%
report.describe_tightness()

# %%
report.show_tests("Theorem 1 repaired:")

# %% [markdown]
# Agreement is the distance between the simulated and the exact sum, in half-widths of the 95% interval.

# %%
report.show_consistency_checks("Theorem 1 repaired:|The simulator")

# %% [markdown]
# ## 3. Why the square root
#
# Suppose that we did not know the paper's choice. With the exact recursion, we search all b up to 2¹⁰ and q up to 2²²
# in powers of two, and 25 steps up to 1/L, for the fewest samples at the worst μ. We leave out the first full gradient,
# which does not depend on ε. Below, m = 2 where n varies, and n = 65,536 where m varies.

# %%
report.show_figure(figures.build_search_chart)

# %%
report.show_search_exponents()

# %%
report.describe_search_optimum()

# %% [markdown]
# So the exponent ½ in n is no artefact of the paper's choice: the search finds no lower one. The exponent 1 in m does
# come from that choice, because the nodes' errors average out and a freer choice makes use of this. The caption of
# the paper's Figure 3 calls D-GET's sample complexity "optimal". On this problem that is true of n and not of m,
# although fewer samples cost more rounds. One family of problems on a complete graph proves no general bound.
#
# ## 4. A counterexample and a repair
#
# The proof of Theorem 1 follows the potential H = f(x̄) + (1/m)‖x − 1x̄‖² + (α/m)‖y − 1ȳ‖², where y holds the nodes'
# estimates of the mean gradient. It has two slips.
#
# - After (59) it sets H(x⁰) = f(x⁰). That needs all nodes to start from one point, which the theorem does not state and
#   the paper's experiments do not do. It also needs y⁰ to be in consensus, but y⁰ holds each node's own gradient.
# - Its constant C0 divides two terms by m. That does not follow from (58), whose sums already carry 1/m.
#
# The **repaired** bound is C0′(H(x⁰) − inf f), where C0′ is the largest of (8α²L² + 2)/C₁, (16L² + 1)/C₂ and 8α²L²/C₃,
# and C₁ to C₃ are the coefficients (23). Where the nodes are alike and start together, as above, H(x⁰) − inf f is Δ.
#
# **The lower bound.** Theorem 1 subtracts "the lower bound of f". Equation (1) defines f on the iterates of all nodes,
# with consensus as a separate constraint. We therefore read it as the mean of the nodes' own infima, which is also the
# reading most favourable to the theorem. The proof needs only the minimum over consensus, which can be larger.
#
# The **counterexample** breaks the printed bound under both readings, which coincide on it. Two nodes have the same
# loss μx²/2, with μ = L/100, and start at 1 and −1. Their disagreement alone exceeds C0 times their excess loss.
# In a second example the nodes have the losses (√L x − 1)²/2 and (√L x + 1)²/2, and **a common start** at x = 0.1, near
# the optimum. Their opposite gradients pull them apart. Nothing in either is random. We measure the summed gap.

# %%
report.show_consistency_checks("Theorem 1 .*(counterexample|common start)", heading="Statement")

# %%
report.describe_consensus_lower_bound()

# %% [markdown]
# So the printed theorem needs a common start, and even then it fails if its lower bound is the consensus minimum.
# With a common start and our reading we know of no counterexample. In every case **the rates stand**: the repair
# adds a constant that depends on neither T nor ε.
#
# **The limits on the step.** K₁, K₂ and K₃ should be the steps at which C₁, C₂ and C₃ become zero. The project's tests
# solve (23) for them with SymPy. K₁ and K₂ are as printed. K₃ has a misprint: under its root stands 24(1 + 1/β) + 4L²,
# where (23c) gives 24(1 + 1/β)L² + 4L². The printed K₃ is too large if L < 1, and too small if L > 1.

# %%
report.describe_step_limits()

# %% [markdown]
# Theorem 1 also takes α = min{K₁, K₂, K₃}. With the correct limits one coefficient is zero at that step, and C0 is
# infinite. The proof takes α strictly below the minimum, and so do we. Neither point changes a rate.
#
# ## 5. Theorem 2 and Corollary 4
#
# Online D-GET replaces the full gradient by a batch of S₁ rows, and σ² bounds the variance of one row's gradient.
#
# > The time-averaged gap is at most C0′Δ/T + (C0′α(7 + 6/β) + 2)(σ²/S₁)(T + 1)/T. With S₁ in proportion to 1/ε and
# > b = q = √S₁, it reaches ε in O(1/ε) rounds and O(m/ε^1.5) samples.
#
# Here β is a free parameter of the proof, and the repair adds ασ²/S₁ to Δ. We use least squares with σ² = L on two
# nodes, 16 seeds, and the S₁ and T that the proof of Corollary 4 prescribes; the supplement heads that proof
# "Corollary 2". The control keeps S₁ = 16, so its noise never
# falls to a small ε, and its cost is infinite.

# %%
report.show_figure(figures.build_theorem_2_chart)

# %%
report.show_tests("Theorem 2|Exponent of the online")

# %% [markdown]
# ## 6. Real data
#
# We run D-GET with b = q = √n on the logistic objective, from one random start with eight seeds, until the
# time-averaged gap falls to a quarter of the starting gap. The gap is measured at every tenth iteration, and stands for
# the nine after it. We take 0 as the lower bound of f, which makes the bound larger than it need be. These runs
# are still in their transient, so we fit no exponent, and they are consistency checks.
#
# The first set-up scales each row to length 1 and takes the best admissible step. The second is that of the paper's
# experiments, whose step lies far outside the theorem. The **horizon** is the number of iterations from which Theorem 1
# says anything: before it, the bound on the time-averaged gap is above the starting gap.

# %%
report.show_real_data()

# %%
report.describe_real_data()

# %% [markdown]
# ## 7. The lemmas and identities
#
# The identities (32) to (36) describe how the means x̄, ȳ and v̄ move, where v holds the nodes' estimates of their
# own gradients. We measure their largest error on a small logistic problem. Lemma 1 bounds the estimates' errors,
# Lemma 2 the descent of f, Lemma 3 the nodes' disagreement, Lemma 4 the descent of H, and Lemma 5 the error of a
# sampled refresh. For these we measure the left side over the right, with terms moved so that neither side is
# negative. They use 4,000 seeds and b = q = 16 on the signed quadratic, or on least squares for Lemma 5.

# %%
report.show_tests("Identity|Lemma")

# %% [markdown]
# Inequality (63) holds at any point, so no change of method can break it.

# %%
report.show_consistency_checks("Inequality")
