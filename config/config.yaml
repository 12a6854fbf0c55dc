# The paper's experiments under three protocols. docs/protocols.md gives the reasons for each setting.
include: [pinned.yaml]  # the studies of tuned.yaml, with the settings that `make tune` found

studies:
  # As described in section C.2.
  - name: paper
    label: as described
    note: The settings of the paper's text, with the step 0.01 for every method.
    datasets: [a9a, w8a]
    objectives: [logistic, robust]
    graphs: [path, ring, erdos_renyi]
    nodes: 10
    seeds: 10
    iterations: 5000
    average: mean
    methods:
      - {method: DGET, label: D-GET, step: 0.01, batch: 64}
      - {method: NEXT, step: 0.01}
      - {method: PSGD, step: 0.01, batch: 64}
      - {method: GNSD, step: 0.01, batch: 64}
      - {method: OnlineDGET, label: Online D-GET, step: 0.01, batch: 64, refresh_batch: 1024}

  # As the authors' code runs them, for 12 n/b iterations, and with that code's gap and sample axis.
  - name: released
    label: as released
    note: The settings of the authors' code, with that code's own gap and count of samples.
    caveat: "Not a like-for-like test: PSGD and GNSD take steps 51 or 78 times smaller than D-GET's, whose full gradients are free."
    style: {names: {released_gap: "Authors' gap", released_samples: "Authors' count of samples"}}
    datasets: [a9a, w8a]
    objectives: [logistic, {name: "dgetlab.released:RobustOnZeroOne", label: robust}]
    start: separate
    iterations: {a9a: 610, w8a: 933}
    average: mean
    metrics: ["dgetlab.released:measures"]
    columns: {gap: released_gap, samples: released_samples}
    methods:
      - {method: "dgetlab.released:DGET", label: D-GET, step: 0.01}
      - {method: "dgetlab.released:NEXT", step: 0.001, decay: 100000}
      - {method: "dgetlab.released:PSGD", step: 0.01}
      - {method: "dgetlab.released:GNSD", step: 0.01}

  # Most nodes hold one class, which is where tracking should matter.
  - name: sorted
    datasets: [a9a]
    partitions: [sorted]
    iterations: 5000
    methods:
      - {method: DGET, label: D-GET, step: 0.01}
      - {method: NEXT, step: 0.01}
      - {method: PSGD, step: 0.01}
      - {method: GNSD, step: 0.01}

claims:
  - &first
    text: D-GET needs fewer samples than the deterministic method
    study: [paper, released]
    only: {graph: path}
    subject: D-GET
    baselines: NEXT
    metric: [gap, local_loss]
    cost: samples
    relation: fewer
  - &second
    <<: *first
    text: D-GET needs fewer samples than the stochastic methods
    baselines: [PSGD, GNSD]
  - &third
    <<: *first
    text: D-GET needs as few rounds as the deterministic method
    cost: rounds
    relation: as_few
  - &fourth
    <<: *second
    text: D-GET needs fewer rounds than the stochastic methods
    cost: rounds
  # A tuned study is judged only on what it was tuned for, at each of its targets.
  - {<<: *first, study: tuned_samples, metric: gap}
  - {<<: *second, study: tuned_samples, metric: gap}
  - {<<: *third, study: tuned_rounds, metric: gap}
  - {<<: *fourth, study: tuned_rounds, metric: gap}

# The paper's colours and markers.
style:
  colours: {NEXT: "#0072bd", PSGD: "#d95319", GNSD: "#edb120", D-GET: "#7e2f8e", Online D-GET: "#77ac30"}
  markers: {NEXT: o, PSGD: +, GNSD: x, D-GET: s}

# The printed figures, the same panels under each protocol, and the parts of the claims page that are about this paper.
dget:
  published: true
  methods: [NEXT, PSGD, GNSD, D-GET]
  heterogeneous: sorted
  protocols:
    - {samples: paper, rounds: paper, folder: described}
    - {samples: released, rounds: released, folder: released}
    - {samples: tuned_samples, rounds: tuned_rounds, folder: tuned}

theory:
  datasets: [a9a, w8a]
