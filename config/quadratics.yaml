# The experiments of "A Unified Theory of Decentralized SGD with Changing Topology and Local Updates" (Koloskova, Loizou,
# Boreiri, Jaggi and Stich, ICML 2020). docs/reproductions.md compares the results with theirs.
# The paper gives ζ² and σ², of which `heterogeneity` and `noise` are the square roots.
# Its method, x⁺ = W(x − α g), is SGP on doubly stochastic weights.
studies:
  - name: quadratics_fixed_step
    note: Figure 2, the error of a fixed step under heterogeneity and noise.
    problems: [{name: quadratics, dimension: 10, heterogeneity: {each: [0, 1]}, noise: {each: [0, 1, 10]}}]
    nodes: 25
    graphs: [ring]
    iterations: 600
    record_every: 5
    metric: distance_to_optimum
    methods:
      - {method: SGP, label: D-SGD, step: 0.01, batch: 1}

  - name: quadratics_no_noise
    note: Figure 3, the iterations to each accuracy with exact gradients and a constant step that is tuned for it.
    problems: [{name: quadratics, dimension: 10, heterogeneity: 3.162278}]
    nodes: 25
    graphs: [ring, torus]
    rounds: 2000
    record_every: 1
    seeds: 6  # no seed changes a run here, but a verdict needs six
    tuning_seeds: 1
    metric: distance_to_optimum
    targets: [0.01, 0.005, 0.002, 0.001]
    tune_for: each
    methods:
      - {method: SGP, label: D-SGD, step: auto, decay: null, batch: null}
      - {method: CentralizedSGD, step: auto, decay: null, batch: null}

  - name: quadratics_high_noise
    note: The ring in the last row of Figure 1, where the noise dominates.
    problems: [{name: quadratics, dimension: 50, heterogeneity: 1, noise: 10}]
    nodes: 25
    graphs: [ring]
    rounds: 50000
    seeds: 6
    tuning_seeds: 1
    metric: distance_to_optimum
    targets: 1e-5
    # The error of centralized SGD levels off at 0.23 times the step, so a step above 4.4e-5 cannot stay below the target.
    # Neighbouring steps differ by less than the margin of a verdict, which is 1.25.
    methods:
      - {method: SGP, label: D-SGD, step: &steps [2.5e-5, 3e-5, 3.5e-5, 4e-5], batch: 1}
      - {method: CentralizedSGD, step: *steps, batch: 1}

claims:
  - text: Without noise, heterogeneity makes a sparse graph slower than a server
    study: quadratics_no_noise
    subject: CentralizedSGD
    baselines: D-SGD
    metric: distance_to_optimum
    cost: rounds
    relation: fewer
  - text: Under high noise, the ring needs the same iterations as a server
    study: quadratics_high_noise
    subject: D-SGD
    baselines: CentralizedSGD
    metric: distance_to_optimum
    cost: rounds
    relation: same
