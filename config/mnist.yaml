# A 784–64–10 network on MNIST, over ten nodes that each see few of the digits. docs/models.md shows the results.
studies:
  - name: mnist
    datasets: [mnist]
    objectives: [{name: mlp, hidden: [64]}]
    partitions: [{name: dirichlet, alpha: 0.1, equal: true, seed: 0}]
    graphs: [ring]
    rounds: 1000
    record_every: 50
    # A node can fit its own few digits and fail on the rest, so the loss is taken at the mean, over all rows.
    metric: loss_at_mean
    metrics: [accuracy, test_loss]
    # These steps come from a search over constant and decaying steps. Write `step: auto` to search again, with annealing.
    methods:
      - {method: DGET, label: D-GET, step: 0.1487}
      - {method: PSGD, step: 1.682}
      - {method: GNSD, step: 0.7071}
      - {method: D2, label: D², step: 2}
      - {method: GTHSGD, label: GT-HSGD, step: 1.414, beta: 0.0625, decay: 4000}
