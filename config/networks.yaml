# Compressed messages and failing links on a9a. docs/networks.md shows the results.
studies:
  - name: compression
    datasets: [a9a]
    bits: 300000000
    targets: [1e-2, 1e-3]
    methods:
      - {method: DGET, label: D-GET, step: auto, laziness: auto}
      - {method: ChocoSGD, label: CHOCO-SGD, step: auto, compressor: {top_k: 12}, mixing: auto}
      - {method: BEER, step: auto, compressor: {top_k: 12}, mixing: auto}

  - name: lossy
    datasets: [a9a]
    graphs:
      - {name: path, label: no link fails}
      - {name: path, drop: 0.2, label: 20% fail}
      - {name: path, drop: 0.5, label: 50% fail}
    iterations: 5000
    targets: [1e-2, 1e-3]
    methods:
      - {method: DGET, label: D-GET at step 0.1, step: 0.1}
      - {method: DGET, label: D-GET with a tuned step, step: auto}
      - {method: DGET, label: D-GET with tuned step and laziness, step: auto, laziness: auto}
