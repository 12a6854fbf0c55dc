# Run with: dgetlab --cores all --configfile study.yaml
# Then open results/example/report.html. Paths are relative to the working directory.
studies:
  - name: example

    # synthetic, digits and breast_cancer need no download; a9a and w8a are downloaded.
    # Or give the path of a LIBSVM file, with options if you like: {name: my.svm, normalize: true}
    datasets: [synthetic]

    # logistic, robust, least_squares, or "my_file.py:MyObjective"
    objectives: [logistic]

    # path, ring, star, grid, torus, complete, exponential, erdos_renyi, geometric, or an edge list's path
    graphs: [ring]
    nodes: 8

    # shuffled, contiguous, sorted, or a label skew that grows as alpha shrinks and is redrawn for each seed
    partitions: [{name: dirichlet, alpha: 0.5}]

    # Every combination of the lists above runs for these seeds and this budget.
    # The budget can also be rounds, samples or bits.
    seeds: 10
    iterations: 1000

    # Methods are tuned to reach the hardest of these gaps, on separate seeds.
    targets: [1e-2, 1e-3]

    # A setting is one value, a list to choose from, or auto. Cost ratios are relative to the first method.
    methods:
      - {method: "my_method.py:MyTracking", label: Mine, step: auto, momentum: [0.5, 0.9, 0.99], batch: 16}
      - {method: DGET, label: D-GET, step: auto, batch: 16}
      - {method: PSGD, step: auto, batch: 16}
