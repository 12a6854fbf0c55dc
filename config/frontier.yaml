# Two further views of the tuned comparison. docs/tuning.md and docs/protocols.md show the results.
studies:
  # At a fixed batch, fewer rounds mean fewer samples, so each point is the best on both.
  - name: frontier
    datasets: [a9a]
    graphs: [{name: path, laziness: auto}]
    rounds: 15000
    samples: 8000000
    cost: rounds
    targets: 1e-3
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: &batches {each: [4, 16, 64, 256]}}
      - {method: NEXT, step: auto}
      - {method: PSGD, step: auto, batch: *batches}
      - {method: GNSD, step: auto, batch: *batches}

  # The fewest samples to a loss of 1.25 times the lowest that we have seen on each problem.
  - name: loss_samples
    datasets: [a9a, w8a]
    objectives: [logistic, robust]
    samples: 1000000
    metric: loss
    targets: {a9a: {logistic: 0.48, robust: 0.22}, w8a: {logistic: 0.36, robust: 0.19}}
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}
      - {method: PSGD, step: auto, batch: auto}
