# The a9a figure of BEER (Zhao, Li, Li, Richtárik and Chi, 2022), with the settings of the authors' code,
# github.com/liboyue/beer at ebd11e0. docs/claims.md compares the results with theirs.
studies:
  - name: beer
    # The authors divide the rows by ‖X‖₂/(2√N) = 1.348562.
    datasets: [{name: a9a, test: a9a.t, intercept: true, scale: 0.741531}]
    objectives: [{name: logistic, penalty: 0.05}]
    partitions: [sorted]
    graphs: [ring]
    weights: [laplacian]  # on a ring, the fastest-mixing symmetric weights
    start: {distribution: uniform, separate: true}
    iterations: 2000
    metric: gradient_norm_at_mean
    metrics: [accuracy]
    targets: [0.1, 0.01]
    methods:
      - {method: BEER, step: 0.1, batch: 100, mixing: 0.7, compressor: {unbiased_quantize: 16}}
      - {method: ChocoSGD, label: CHOCO-SGD, step: 0.1, batch: 100, mixing: 0.7, compressor: {unbiased_quantize: 16}}
      - {method: PSGD, label: DSGD, step: 0.1, batch: 100}
      - {method: D2, label: D², step: 0.1, batch: 100}

claims:
  - &first
    text: BEER needs as few rounds as the uncompressed D²
    study: beer
    subject: BEER
    baselines: D²
    metric: gradient_norm_at_mean
    target: 0.01
    cost: rounds
    relation: as_few
  - <<: *first
    text: BEER reaches a small gradient in fewer rounds than the methods that stall
    baselines: [CHOCO-SGD, DSGD]
    relation: fewer
  - <<: *first
    text: BEER needs fewer bits than the uncompressed methods
    baselines: [DSGD, D²]
    target: 0.1
    cost: bits
    relation: fewer
  - <<: *first
    text: BEER needs as few bits as CHOCO-SGD until that stalls
    baselines: CHOCO-SGD
    target: 0.1
    cost: bits
