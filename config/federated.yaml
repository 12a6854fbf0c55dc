# Local steps, servers and momentum beside D-GET, on a9a over ten label-skewed nodes. docs/federated.md shows the results.
# Batches and local steps are fixed, so the settings with the fewest rounds also send the fewest bits and take the
# least time, on any clock.
studies:
  - &federated
    name: federated
    datasets: [a9a]
    partitions: [{name: dirichlet, alpha: 0.3, equal: true, seed: 0}]
    graphs: [ring]
    clock: {gradient: 1e-6, latency: 1e-3, bandwidth: 1e8}
    rounds: 1000
    targets: [1e-2, 1e-3]
    methods:
      - {method: DGET, label: D-GET, step: auto, laziness: auto}
      - {method: LocalSGD, label: Local SGD, step: auto, local_steps: 8, laziness: auto}
      - {method: KGT, label: K-GT, step: auto, local_steps: 8, outer_step: auto, laziness: auto}
      - {method: LED, step: auto, local_steps: 8, laziness: auto}
      - {method: ProxSkip, step: auto, probability: 0.125, laziness: auto}
      - {method: ADMM, step: auto, local_steps: 8, coupling: auto, laziness: auto}
      - {method: MomentumSGD, label: Momentum SGD, step: auto, beta: auto, laziness: auto}
      - {method: QuasiGlobalMomentum, label: Quasi-global momentum, step: auto, beta: auto, laziness: auto}
      - {method: MomentumTracking, label: Momentum tracking, step: auto, beta: auto, laziness: auto}
      - {method: CentralizedSGD, label: Centralized SGD, step: auto}
      - {method: FedAvg, step: auto, local_steps: 8}
      - {method: FedProx, step: auto, local_steps: 8, mu: auto}
      - {method: SCAFFOLD, step: auto, local_steps: 8, outer_step: auto}
      - {method: SCAFFOLD, label: SCAFFOLD with 3 of 10, step: auto, local_steps: 8, outer_step: auto, participation: 0.3}
      - {method: FedAdam, step: auto, local_steps: 8, outer_step: auto, beta1: auto}
      - {method: FedDyn, step: auto, local_steps: 8, mu: auto}
      - {method: EF21, step: auto, batch: 64, compressor: {top_k: 12}}

  # Which is fastest depends on the work between two rounds, so here that work varies.
  - <<: *federated
    name: federated_work
    rounds: 2000
    targets: 1e-3
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: {each: [8, 64, 512]}, laziness: auto}
      - {method: LED, step: auto, local_steps: {each: [1, 8, 32]}, laziness: auto}
      - {method: FedDyn, step: auto, mu: auto, local_steps: {each: [1, 8, 32]}}
