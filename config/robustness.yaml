# D-GET beside its baselines under delays and under attack, on a9a. docs/robustness.md shows the results.
studies:
  - &delays
    name: delays
    datasets: [a9a]
    graphs: [{name: ring, delay: {each: [0, 1, 4]}}]
    seeds: 6
    tuning_seeds: 1
    iterations: 1500
    record_every: 50
    methods:
      - &dget {method: DGET, label: D-GET, step: &steps [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
      - &lazy_dget {method: DGET, label: Lazy D-GET, step: [0.1, 0.3, 1], laziness: [0.5, 0.9, 0.99]}
      - {<<: *lazy_dget, method: "config/zero_tracker.py:ZeroTrackerDGET", label: Lazy D-GET from y = 0}
      - {method: GNSD, step: *steps}
      - &psgd {method: PSGD, step: *steps}
      - &annealed_psgd {method: PSGD, label: Annealed PSGD, step: [0.3, 1, 3], schedule: cosine}

  - <<: *delays
    name: attacks
    graphs:
      - name: complete
        byzantine: {nodes: 2, attack: {each: [sign_flip, alie]}}
        aggregator: {each: [mean, median, clipped_gossip]}
    iterations: 750
    methods: [*dget, *lazy_dget, *psgd, *annealed_psgd]
