# Every stage of the paper's pipeline at a small size, on data that scikit-learn ships. No download.
studies:
  - name: demo
    note: A small example on handwritten digits, with tuned steps. It says nothing about the paper's experiments.
    datasets: [digits]
    objectives: [logistic, robust]
    iterations: 1000
    targets: 1e-2
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: 8}
      - {method: NEXT, step: auto}
      - {method: PSGD, step: auto, batch: 8}
      - {method: GNSD, step: auto, batch: 8}

claims:
  - &first
    text: D-GET needs fewer samples than the deterministic method
    study: demo
    subject: D-GET
    baselines: NEXT
    cost: samples
    relation: fewer
  - {<<: *first, text: D-GET needs as few rounds as the deterministic method, cost: rounds, relation: as_few}
  - {<<: *first, text: D-GET needs fewer samples than the stochastic methods, baselines: [PSGD, GNSD]}
  - {<<: *first, text: D-GET needs fewer rounds than the stochastic methods, baselines: [PSGD, GNSD], cost: rounds}

dget:
  methods: [NEXT, PSGD, GNSD, D-GET]
  protocols: [{samples: demo, rounds: demo}]

theory:
  datasets: [digits]
