# Where does D-GET stand today? Every method for undirected networks, tuned to reach a gap of 0.001,
# once for samples and once for rounds.
studies:
  - name: field_samples
    datasets: [a9a, w8a]
    samples: 1000000
    targets: [1e-2, 1e-3]
    methods:
      - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}  # also GT-SARAH
      - {method: NEXT, step: auto}
      - {method: PSGD, step: auto, batch: auto}
      - {method: GNSD, step: auto, batch: auto}
      - {method: DESTRESS, step: auto, batch: auto, epoch: auto}
      - {method: DEAREST, step: auto, batch: auto}
      - {method: GTSAGA, label: GT-SAGA, step: auto, batch: auto}
      - {method: GTHSGD, label: GT-HSGD, step: auto, batch: auto, beta: auto, first_batch: auto}
      - {method: DSpiderSFO, label: D-SPIDER-SFO, step: auto, batch: auto, refresh_batch: auto}
      - {method: D2, label: D², step: auto, batch: auto}
      - &dgd {method: DGD, step: auto}
      - &diging {method: DIGing, step: auto}
      - &extra {method: EXTRA, step: auto}
      - &nids {method: NIDS, step: auto}
      - &gpda {method: ProxGPDA, label: Prox-GPDA, step: auto}
      - &xfilter {method: XFilter, label: xFILTER, step: auto, coupling: auto, rounds: auto}

  # Batches and epochs keep their defaults here. Free ones would make every method deterministic.
  - name: field_rounds
    datasets: [a9a, w8a]
    graphs: [{name: path, laziness: auto}]
    rounds: 3000
    targets: [1e-2, 1e-3]
    methods:
      - {method: DGET, label: D-GET, step: auto}
      - {method: NEXT, step: auto}
      - {method: PSGD, step: auto}
      - {method: GNSD, step: auto}
      - {method: DESTRESS, step: auto, rounds: auto, outer_rounds: auto}
      - {method: DEAREST, step: auto, rounds: auto}
      - {method: GTSAGA, label: GT-SAGA, step: auto}
      - {method: GTHSGD, label: GT-HSGD, step: auto, beta: auto}
      - {method: DSpiderSFO, label: D-SPIDER-SFO, step: auto}
      - {method: D2, label: D², step: auto}
      - *dgd
      - *diging
      - *extra
      - *nids
      - *gpda
      - *xfilter
