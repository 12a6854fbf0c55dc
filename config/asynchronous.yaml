# The least-squares experiment of Mishchenko, Bach, Even and Woodworth (2022), with the settings of the authors' code,
# github.com/konstmish/asynchronous_sgd at 98ef4aa. docs/asynchrony.md compares the results with theirs.
studies:
  - &experiment
    name: asynchronous
    note: The authors' steps, with exponential compute times in place of their processor's.
    datasets: [{name: "dgetlab.papers.asynchronous_sgd:generate_data", label: uniform rows}]
    objectives: [least_squares]
    partitions: [replicated]
    graphs: [star]
    nodes: 40
    start: zero
    seeds: 6
    samples: 8192000  # 32,000 gradients of 256 rows
    clock: {gradient: 4e-6, distribution: exponential}
    metric: suboptimality
    targets: [0.01]
    cost: seconds
    methods:
      # The authors' step is 0.19 on the sum of the 40 gradients.
      - &minibatch {method: CentralizedSGD, label: Minibatch SGD, step: 7.6, batch: 256}
      - {method: AsyncSGD, label: Asynchronous SGD, step: 0.43, batch: 256}
      - {method: AsyncSGD, label: Delay-adaptive, step: 0.43, batch: 256, delay_adaptive: true}

  - <<: *experiment
    name: asynchronous_equal_times
    note: Every gradient takes the same time, so the staleness is always 39 and only steps below 0.159 are stable.
    clock: {gradient: 4e-6}
    methods:
      - *minibatch
      - {method: AsyncSGD, label: Asynchronous SGD, step: 0.15, batch: 256}
      - {method: AsyncSGD, label: At the authors' step, step: 0.43, batch: 256}

claims:
  - &first
    text: Asynchronous SGD needs fewer gradients than minibatch SGD
    study: [asynchronous, asynchronous_equal_times]
    subject: Asynchronous SGD
    baselines: Minibatch SGD
    metric: suboptimality
    cost: samples
    relation: fewer
  - <<: *first
    text: Asynchronous SGD needs less time than minibatch SGD
    cost: seconds
