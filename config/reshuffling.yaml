# The w8a figure of "Random Reshuffling: Simple Analysis with Vast Improvements" (Mishchenko, Khaled and Richtárik, 2020),
# with the settings of the authors' code, github.com/konstmish/random_reshuffling at 5e856a5.
# docs/reproductions.md compares the results with theirs.
studies:
  - name: reshuffling
    datasets: [w8a]
    # l2 = L/√n, where L = 0.661199 is the smoothness constant of the loss.
    objectives: [{name: logistic, penalty: 0, l2: 0.00296442}]
    nodes: 1
    partitions: [contiguous]
    start: zero
    epochs: 250
    record_every: 81  # 300 records, as in the figure
    metric: suboptimality
    targets: [1e-5, 1e-6]
    # The authors' step is min(1/L_b, 1/(l2 + c · max(0, t − 607))), where L_b = 0.717978 is the smoothness constant of
    # a batch. That is the schedule below, with decay = L_b/c and hold = 607 + (L_b − l2)/c.
    schedule: {name: inverse_time, decay: 726.594, hold: 1330.594}  # c = l2/3
    methods:
      - {method: PSGD, label: Reshuffling, sampling: reshuffle, step: 1.3928, batch: 512}
      - {method: PSGD, label: Shuffle-once, sampling: shuffle_once, step: 1.3928, batch: 512}
      - {method: PSGD, label: Cyclic, sampling: cyclic, step: 1.3928, batch: 512}
      - method: PSGD
        label: SGD
        step: 1.3928
        batch: 512
        schedule: {name: inverse_time, decay: 484.396, hold: 1089.396}  # c = l2/2

claims:
  - &first
    text: Reshuffling needs fewer epochs than sampling with replacement
    study: reshuffling
    subject: Reshuffling
    baselines: SGD
    metric: suboptimality
    target: 1e-5
    cost: epochs
    relation: fewer
  - <<: *first
    text: Reshuffling needs fewer epochs than the file's order
    baselines: Cyclic
  - <<: *first
    text: Shuffling once needs as few epochs as reshuffling
    subject: Shuffle-once
    baselines: Reshuffling
    target: 1e-6
    relation: as_few
