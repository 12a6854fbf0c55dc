# The searches of the tuned protocol. `make tune` runs them and rewrites pinned.yaml, which config.yaml includes.
runs_per_job: 2
studies:
  # The fewest samples to each gap. Annealed runs miss on some seeds, so this study has more of them.
  - name: tuned_samples
    label: tuned
    note: Each method has the settings and the schedule that a search on other seeds found for each gap.
    datasets: [a9a, w8a]
    objectives: [logistic, robust]
    seeds: 20
    samples: 20000000
    targets: [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    tune_for: each
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}
      - {method: NEXT, step: auto, schedule: null}  # it has no noise to anneal
      - {method: PSGD, step: auto, batch: auto}
      - {method: GNSD, step: auto, batch: auto}

  # The fewest rounds, at the paper's batch and epoch length. Free ones would make every method deterministic.
  - name: tuned_rounds
    label: tuned
    note: Each method has the settings and the schedule that a search on other seeds found for each gap.
    datasets: [a9a, w8a]
    objectives: [logistic, robust]
    seeds: 12
    rounds: 20000
    targets: [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    tune_for: each
    methods:
      - {method: DGET, label: D-GET, step: auto, laziness: auto}
      - {method: NEXT, step: auto, schedule: null, laziness: auto}
      - {method: PSGD, step: auto, laziness: auto}
      - {method: GNSD, step: auto, laziness: auto}

  # PSGD with a step that needs no horizon. Smaller gaps would take it most of the budget.
  - name: tuned_decay
    note: PSGD's step decays as 1/(1 + t/decay), which needs no horizon. Both methods are tuned for each gap.
    datasets: [a9a, w8a]
    objectives: [logistic, robust]
    seeds: 20
    samples: 20000000
    targets: [1e-2, 1e-3, 1e-4]
    tune_for: each
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}
      - {method: PSGD, step: auto, batch: auto, decay: auto}
