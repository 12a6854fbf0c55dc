# The settings that dgetlab's searches chose. A study with the key `pinned` runs with no search.
# Paths are relative to the working directory. Any URL is given without its user, password and query.
studies:
- name: tuned_samples
  label: tuned
  note: Each method has the settings and the schedule that a search on other seeds found for each gap.
  datasets: [a9a, w8a]
  objectives: [logistic, robust]
  seeds: 20
  samples: 20000000
  targets: [0.01, 0.001, 0.0001, 1.0e-05, 1.0e-06]
  tune_for: each
  methods:
  - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}
  - {method: NEXT, step: auto, schedule: null}
  - {method: PSGD, step: auto, batch: auto}
  - {method: GNSD, step: auto, batch: auto}
  pinned:
  - case: {dataset: a9a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.08839, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 89528}, cost_to_target: 35811.0, final_value: 0.01152}
    - {method: D-GET, target: 0.001, settings: {step: 0.1768, batch: 4, epoch: null, decay: null, schedule: null}, budget: {samples: 265105}, cost_to_target: 106042.0, final_value: 0.0003823}
    - {method: D-GET, target: 0.0001, settings: {step: 0.1868, batch: 3, epoch: 1024, decay: null, schedule: null}, budget: {samples: 437108}, cost_to_target: 174843.0, final_value: 5.76e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 0.2378, batch: 4, epoch: 1024, decay: null, schedule: null}, budget: {samples: 676310}, cost_to_target: 270524.0, final_value: 7.431e-08}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.08839, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 1250195}, cost_to_target: 500078.0, final_value: 1.643e-13}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, decay: null}, budget: {samples: 2116465}, cost_to_target: 846586.0, final_value: 0.006155}
    - {method: NEXT, target: 0.001, settings: {step: 2.0, decay: null}, budget: {samples: 9768300}, cost_to_target: 3907320.0, final_value: 0.0004189}
    - {method: NEXT, target: 0.0001, settings: {step: 4.0, decay: 177.0}, cost_to_target: 10614886.0, final_value: 1.55e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 5.657, decay: 77.0}, cost_to_target: 18234160.0, final_value: 8.95e-06, warning: the winner missed the target on 3 of 8 fresh seeds}
    - {method: NEXT, target: 1.0e-06, settings: {step: 6.727, decay: 77.0}, final_value: 8.556e-06, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: PSGD, target: 0.01, settings: {step: 2.0, batch: 1, decay: null, schedule: {name: polynomial, iterations: 251, power: 4}}, budget: {samples: 2761}, cost_to_target: 1840.0, final_value: 0.005052}
    - {method: PSGD, target: 0.001, settings: {step: 0.8407, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1071, power: 2}}, budget: {samples: 11782}, cost_to_target: 10250.0, final_value: 0.0008536, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 0.0001, settings: {step: 0.3848, batch: 2, decay: null, schedule: {name: polynomial, iterations: 6062, power: 2}}, budget: {samples: 133364}, cost_to_target: 116160.0, final_value: 5.554e-05}
    - {method: PSGD, target: 1.0e-05, settings: {step: 1.427, batch: 16, decay: null, schedule: {name: polynomial, iterations: 6250, power: 4}}, budget: {samples: 1100000}, cost_to_target: 894240.0, final_value: 8.424e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 0.8407, batch: 64, decay: null, schedule: {name: polynomial, iterations: 16092, power: 4}}, budget: {samples: 11328768}, cost_to_target: 8377600.0, final_value: 7.637e-07}
    - {method: GNSD, target: 0.01, settings: {step: 0.7071, batch: 1, decay: null, schedule: {name: polynomial, iterations: 202, power: 2}}, budget: {samples: 2222}, cost_to_target: 1770.0, final_value: 0.007646}
    - {method: GNSD, target: 0.001, settings: {step: 0.7071, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1648, power: 2}}, budget: {samples: 18128}, cost_to_target: 15510.0, final_value: 0.001009, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.0001, settings: {step: 0.1577, batch: 1, decay: null, schedule: {name: polynomial, iterations: 13092, power: 2}}, budget: {samples: 144012}, cost_to_target: 128280.0, final_value: 0.0001074}
    - {method: GNSD, target: 1.0e-05, settings: {step: 0.5, batch: 16, decay: null, schedule: {name: polynomial, iterations: 14432, power: 4}}, budget: {samples: 2540032}, cost_to_target: 1790880.0, final_value: 2.462e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 1.0e-06, settings: {step: 0.3536, batch: 16, decay: null, schedule: {name: polynomial, iterations: 40778, power: 4}}, budget: {samples: 7176929}, cost_to_target: 5745280.0, final_value: 8.681e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
  - case: {dataset: a9a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.03125, batch: 4, epoch: 4096, decay: null, schedule: null}, budget: {samples: 213103}, cost_to_target: 85241.0, final_value: 0.007454}
    - {method: D-GET, target: 0.001, settings: {step: 0.03271, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 406385}, cost_to_target: 162554.0, final_value: 0.0002072}
    - {method: D-GET, target: 0.0001, settings: {step: 0.04848, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 618990}, cost_to_target: 247596.0, final_value: 5.109e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 0.06248, batch: 1, epoch: 2048, decay: 28000.0, schedule: null}, budget: {samples: 1183848}, cost_to_target: 473539.0, final_value: 5.218e-06}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.03124, batch: 1, epoch: 8192, decay: null, schedule: null}, budget: {samples: 2416648}, cost_to_target: 966659.0, final_value: 3.444e-07}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, decay: 17.2}, budget: {samples: 4151528}, cost_to_target: 1660611.0, final_value: 0.003214}
    - {method: NEXT, target: 0.001, settings: {step: 1.0, decay: 105.0}, budget: {samples: 14408243}, cost_to_target: 5763297.0, final_value: 0.0004296}
    - {method: NEXT, target: 0.0001, settings: {step: 0.4204, decay: null}, cost_to_target: 17908550.0, final_value: 8.773e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 0.4204, decay: null}, final_value: 8.773e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: NEXT, target: 1.0e-06, settings: {step: 0.4204, decay: null}, final_value: 8.773e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: PSGD, target: 0.01, settings: {step: 0.7071, batch: 1, decay: null, schedule: {name: polynomial, iterations: 521, power: 4}}, budget: {samples: 5732}, cost_to_target: 3940.0, final_value: 0.005859}
    - {method: PSGD, target: 0.001, settings: {step: 0.7521, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1824, power: 4}}, budget: {samples: 20064}, cost_to_target: 13500.0, final_value: 0.0005633}
    - {method: PSGD, target: 0.0001, settings: {step: 0.3536, batch: 1, decay: null, schedule: {name: polynomial, iterations: 18025, power: 4}}, budget: {samples: 198276}, cost_to_target: 150180.0, final_value: 5.077e-05, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-05, settings: {step: 0.72, batch: 16, decay: null, schedule: {name: polynomial, iterations: 21875, power: 4}}, budget: {samples: 3850001}, cost_to_target: 3192160.0, final_value: 7.695e-06}
    - {method: PSGD, target: 1.0e-06, settings: {step: 32.0, batch: 64, decay: null, schedule: {name: polynomial, iterations: 15850, power: 4}}, final_value: 2.72e-06, status: stopped, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 0.2427, batch: 1, decay: null, schedule: {name: polynomial, iterations: 708, power: 2}}, budget: {samples: 7789}, cost_to_target: 5830.0, final_value: 0.006066}
    - {method: GNSD, target: 0.001, settings: {step: 0.1456, batch: 1, decay: null, schedule: {name: polynomial, iterations: 4180, power: 4}}, budget: {samples: 45981}, cost_to_target: 29240.0, final_value: 0.0007018}
    - {method: GNSD, target: 0.0001, settings: {step: 0.107, batch: 1, decay: null, schedule: {name: polynomial, iterations: 28164, power: 4}}, budget: {samples: 309804}, cost_to_target: 230490.0, final_value: 3.997e-05}
    - {method: GNSD, target: 1.0e-05, settings: {step: 0.1296, batch: 1, decay: null, schedule: {name: polynomial, iterations: 277920, power: 4}}, budget: {samples: 3057121}, cost_to_target: 2683400.0, final_value: 1.016e-05}
    - {method: GNSD, target: 1.0e-06, settings: {step: 22.63, batch: 64, decay: null, schedule: {name: polynomial, iterations: 31700, power: 4}}, final_value: 7.924e-06, warning: the winner missed the target on 8 of 8 fresh seeds}
  - case: {dataset: w8a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.2102, batch: 1, epoch: null, decay: 328.0, schedule: null}, budget: {samples: 128223}, cost_to_target: 51289.0, final_value: 0.04616}
    - {method: D-GET, target: 0.001, settings: {step: 0.3955, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 284545}, cost_to_target: 113818.0, final_value: 0.0007659}
    - {method: D-GET, target: 0.0001, settings: {step: 1.0, batch: 16, epoch: 256, decay: null, schedule: null}, budget: {samples: 1029863}, cost_to_target: 411945.0, final_value: 3.506e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 2.0, batch: 28, epoch: 64, decay: null, schedule: null}, budget: {samples: 1852498}, cost_to_target: 740999.0, final_value: 1.46e-08}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.5, batch: 8, epoch: 256, decay: null, schedule: null}, budget: {samples: 2781560}, cost_to_target: 1112624.0, final_value: 9.645e-10}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, decay: null}, budget: {samples: 3109313}, cost_to_target: 1243725.0, final_value: 0.007486}
    - {method: NEXT, target: 0.001, settings: {step: 8.0, decay: 35.0}, budget: {samples: 14924700}, cost_to_target: 5969880.0, final_value: 0.0004994}
    - {method: NEXT, target: 0.0001, settings: {step: 11.31, decay: 41.75}, cost_to_target: 14128716.0, final_value: 3.494e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 4.757, decay: 101.0}, final_value: 3.093e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: NEXT, target: 1.0e-06, settings: {step: 4.757, decay: 101.0}, final_value: 3.093e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: PSGD, target: 0.01, settings: {step: 1.682, batch: 1, decay: null, schedule: {name: polynomial, iterations: 128, power: 4}}, budget: {samples: 1408}, cost_to_target: 1250.0, final_value: 0.009371}
    - {method: PSGD, target: 0.001, settings: {step: 5.707, batch: 1, decay: null, schedule: {name: polynomial, iterations: 332, power: 4}}, budget: {samples: 3653}, cost_to_target: 3010.0, final_value: 0.000829}
    - {method: PSGD, target: 0.0001, settings: {step: 5.657, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1249, power: 4}}, budget: {samples: 13740}, cost_to_target: 10660.0, final_value: 8.426e-05}
    - {method: PSGD, target: 1.0e-05, settings: {step: 4.036, batch: 3, decay: null, schedule: {name: polynomial, iterations: 3884, power: 4}}, budget: {samples: 128173}, cost_to_target: 99570.0, final_value: 7.037e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 9.6, batch: 64, decay: null, schedule: {name: polynomial, iterations: 2476, power: 4}}, budget: {samples: 1743105}, cost_to_target: 1375360.0, final_value: 6.843e-07}
    - {method: GNSD, target: 0.01, settings: {step: 2.0, batch: 1, decay: null, schedule: {name: polynomial, iterations: 111, power: 4}}, budget: {samples: 1221}, cost_to_target: 950.0, final_value: 0.008232}
    - {method: GNSD, target: 0.001, settings: {step: 16.0, batch: 1, decay: null, schedule: {name: polynomial, iterations: 280, power: 4}}, budget: {samples: 3081}, cost_to_target: 2440.0, final_value: 0.0007385}
    - {method: GNSD, target: 0.0001, settings: {step: 2.399, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1318, power: 2}}, budget: {samples: 14499}, cost_to_target: 13180.0, final_value: 0.000159, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 1.0e-05, settings: {step: 1.064, batch: 1, decay: null, schedule: {name: polynomial, iterations: 10492, power: 4}}, budget: {samples: 115413}, cost_to_target: 87840.0, final_value: 8.162e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 1.0e-06, settings: {step: 8.0, batch: 64, decay: null, schedule: {name: polynomial, iterations: 2311, power: 4}}, budget: {samples: 1626945}, cost_to_target: 1283840.0, final_value: 8.929e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
  - case: {dataset: w8a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.05256, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 133723}, cost_to_target: 53489.0, final_value: 0.01272}
    - {method: D-GET, target: 0.001, settings: {step: 0.03952, batch: 1, epoch: 4096, decay: null, schedule: null}, budget: {samples: 375645}, cost_to_target: 150258.0, final_value: 0.0004569}
    - {method: D-GET, target: 0.0001, settings: {step: 0.03716, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 652868}, cost_to_target: 261147.0, final_value: 4.681e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 0.08541, batch: 4, epoch: 2048, decay: null, schedule: null}, budget: {samples: 1902535}, cost_to_target: 761014.0, final_value: 5.049e-06}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.1096, batch: 4, epoch: 4096, decay: null, schedule: null}, budget: {samples: 4618253}, cost_to_target: 1847301.0, final_value: 3.472e-07}
    - {method: NEXT, target: 0.01, settings: {step: 9.514, decay: 1.0}, budget: {samples: 6342998}, cost_to_target: 2537199.0, final_value: 0.008185}
    - {method: NEXT, target: 0.001, settings: {step: 38.05, decay: 1.945}, budget: {samples: 16168425}, cost_to_target: 6467370.0, final_value: 0.0003939}
    - {method: NEXT, target: 0.0001, settings: {step: 8.0, decay: 25.25}, cost_to_target: 16218174.0, final_value: 6.754e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 8.0, decay: 25.25}, final_value: 6.754e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: NEXT, target: 1.0e-06, settings: {step: 8.0, decay: 25.25}, final_value: 6.754e-05, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: PSGD, target: 0.01, settings: {step: 0.8484, batch: 1, decay: null, schedule: {name: polynomial, iterations: 236, power: 4}}, budget: {samples: 2596}, cost_to_target: 2040.0, final_value: 0.009596}
    - {method: PSGD, target: 0.001, settings: {step: 0.7134, batch: 1, decay: null, schedule: {name: polynomial, iterations: 1922, power: 4}}, budget: {samples: 21142}, cost_to_target: 16000.0, final_value: 0.0008893}
    - {method: PSGD, target: 0.0001, settings: {step: 1.814, batch: 2, decay: null, schedule: {name: polynomial, iterations: 5182, power: 4}}, budget: {samples: 114005}, cost_to_target: 86880.0, final_value: 5.003e-05, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-05, settings: {step: 0.8409, batch: 16, decay: null, schedule: {name: polynomial, iterations: 12811, power: 4}}, budget: {samples: 2254736}, cost_to_target: 1719200.0, final_value: 8.322e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 1.712, batch: 64, decay: null, schedule: {name: polynomial, iterations: 30956, power: 4}}, cost_to_target: 17930240.0, final_value: 7.478e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 0.7071, batch: 1, decay: null, schedule: {name: polynomial, iterations: 256, power: 4}}, budget: {samples: 2816}, cost_to_target: 1900.0, final_value: 0.009626, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.001, settings: {step: 1.265, batch: 1, decay: null, schedule: {name: polynomial, iterations: 2060, power: 4}}, budget: {samples: 22661}, cost_to_target: 16480.0, final_value: 0.0006616}
    - {method: GNSD, target: 0.0001, settings: {step: 0.5946, batch: 4, decay: null, schedule: {name: polynomial, iterations: 6466, power: 4}}, budget: {samples: 284504}, cost_to_target: 192880.0, final_value: 5.9e-05}
    - {method: GNSD, target: 1.0e-05, settings: {step: 1.0, batch: 16, decay: null, schedule: {name: polynomial, iterations: 20000, power: 4}}, budget: {samples: 3520001}, cost_to_target: 2643040.0, final_value: 4.347e-06}
    - {method: GNSD, target: 1.0e-06, settings: {step: 4.0, batch: 64, decay: null, schedule: {name: polynomial, iterations: 31700, power: 4}}, final_value: 1.714e-06, warning: the winner missed the target on 8 of 8 fresh seeds}
- name: tuned_rounds
  label: tuned
  note: Each method has the settings and the schedule that a search on other seeds found for each gap.
  datasets: [a9a, w8a]
  objectives: [logistic, robust]
  seeds: 12
  rounds: 20000
  targets: [0.01, 0.001, 0.0001, 1.0e-05, 1.0e-06]
  tune_for: each
  methods:
  - {method: DGET, label: D-GET, step: auto, laziness: auto}
  - {method: NEXT, step: auto, schedule: null, laziness: auto}
  - {method: PSGD, step: auto, laziness: auto}
  - {method: GNSD, step: auto, laziness: auto}
  pinned:
  - case: {dataset: a9a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.4204, laziness: 0.25, decay: null, schedule: null}, budget: {rounds: 165}, cost_to_target: 66.0, final_value: 0.007143}
    - {method: D-GET, target: 0.001, settings: {step: 0.5, laziness: 0.25, decay: null, schedule: null}, budget: {rounds: 785}, cost_to_target: 314.0, final_value: 0.0005682}
    - {method: D-GET, target: 0.0001, settings: {step: 0.8409, laziness: 0.5, decay: null, schedule: null}, budget: {rounds: 2095}, cost_to_target: 838.0, final_value: 1.04e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 1.189, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 6967, power: 4}}, budget: {rounds: 3093}, cost_to_target: 1237.0, final_value: 4.356e-06}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.8089, laziness: 0.5, decay: 4490.0, schedule: null}, budget: {rounds: 8778}, cost_to_target: 3511.0, final_value: 7.478e-08}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, laziness: 0.0, decay: 56.0}, budget: {rounds: 68}, cost_to_target: 27.0, final_value: 0.006576}
    - {method: NEXT, target: 0.001, settings: {step: 2.0, laziness: 0.0, decay: null}, budget: {rounds: 300}, cost_to_target: 120.0, final_value: 0.0004189}
    - {method: NEXT, target: 0.0001, settings: {step: 4.0, laziness: 0.0, decay: 177.0}, budget: {rounds: 815}, cost_to_target: 326.0, final_value: 1.55e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 1.346, laziness: 0.0, decay: 814.0}, budget: {rounds: 5145}, cost_to_target: 2058.0, final_value: 5.171e-12}
    - {method: NEXT, target: 1.0e-06, settings: {step: 13.45, laziness: 0.0, decay: 65.5}, budget: {rounds: 3773}, cost_to_target: 1509.0, final_value: 4.045e-08}
    - {method: PSGD, target: 0.01, settings: {step: 2.378, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 66, power: 4}}, budget: {rounds: 73}, cost_to_target: 59.0, final_value: 0.009121}
    - {method: PSGD, target: 0.001, settings: {step: 4.757, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 235, power: 4}}, budget: {rounds: 259}, cost_to_target: 226.0, final_value: 0.0009792}
    - {method: PSGD, target: 0.0001, settings: {step: 4.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 889, power: 4}}, budget: {rounds: 978}, cost_to_target: 907.0, final_value: 0.0001004}
    - {method: PSGD, target: 1.0e-05, settings: {step: 1.2, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 4055, power: 2}}, budget: {rounds: 4461}, cost_to_target: 3974.0, final_value: 1.044e-05, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 0.7071, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 16498, power: 4}}, budget: {rounds: 18148}, cost_to_target: 13594.0, final_value: 3.093e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 1.682, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 99, power: 4}}, budget: {rounds: 109}, cost_to_target: 59.0, final_value: 0.007424}
    - {method: GNSD, target: 0.001, settings: {step: 4.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 296, power: 4}}, budget: {rounds: 326}, cost_to_target: 244.0, final_value: 0.0008548}
    - {method: GNSD, target: 0.0001, settings: {step: 2.018, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 904, power: 2}}, budget: {rounds: 995}, cost_to_target: 838.0, final_value: 6.97e-05}
    - {method: GNSD, target: 1.0e-05, settings: {step: 1.697, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 3385, power: 4}}, budget: {rounds: 3724}, cost_to_target: 2661.0, final_value: 2.559e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 1.0e-06, settings: {step: 0.5, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 14180, power: 2}}, budget: {rounds: 15599}, cost_to_target: 13594.0, final_value: 4.174e-06, warning: the winner missed the target on 2 of 8 fresh seeds}
  - case: {dataset: a9a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.2102, laziness: 0.5, decay: null, schedule: null}, budget: {rounds: 443}, cost_to_target: 177.0, final_value: 0.004688}
    - {method: D-GET, target: 0.001, settings: {step: 0.2131, laziness: 0.5, decay: null, schedule: null}, budget: {rounds: 1190}, cost_to_target: 476.0, final_value: 0.0003195}
    - {method: D-GET, target: 0.0001, settings: {step: 0.25, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 15845, power: 4}}, budget: {rounds: 2665}, cost_to_target: 1066.0, final_value: 6.058e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 0.2016, laziness: 0.5, decay: null, schedule: null}, budget: {rounds: 11228}, cost_to_target: 4491.0, final_value: 3.421e-06}
    - {method: D-GET, target: 1.0e-06, settings: {step: 0.25, laziness: 0.5, decay: 33000.0, schedule: null}, cost_to_target: 9532.0, final_value: 3.811e-07}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, laziness: 0.0, decay: 17.2}, budget: {rounds: 128}, cost_to_target: 51.0, final_value: 0.003214}
    - {method: NEXT, target: 0.001, settings: {step: 1.0, laziness: 0.0, decay: 105.0}, budget: {rounds: 443}, cost_to_target: 177.0, final_value: 0.0004296}
    - {method: NEXT, target: 0.0001, settings: {step: 0.4204, laziness: 0.0, decay: null}, budget: {rounds: 1375}, cost_to_target: 550.0, final_value: 5.465e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 2.0, laziness: 0.0, decay: 451.0}, budget: {rounds: 4503}, cost_to_target: 1801.0, final_value: 4.24e-06}
    - {method: NEXT, target: 1.0e-06, settings: {step: 2.0, laziness: 0.0, decay: 1025.0}, budget: {rounds: 11770}, cost_to_target: 4708.0, final_value: 4.295e-07}
    - {method: PSGD, target: 0.01, settings: {step: 1.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 167, power: 2}}, budget: {rounds: 184}, cost_to_target: 130.0, final_value: 0.006579}
    - {method: PSGD, target: 0.001, settings: {step: 0.8409, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 441, power: 2}}, budget: {rounds: 486}, cost_to_target: 410.0, final_value: 0.0008913}
    - {method: PSGD, target: 0.0001, settings: {step: 0.7071, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 1475, power: 2}}, budget: {rounds: 1623}, cost_to_target: 1394.0, final_value: 9.356e-05}
    - {method: PSGD, target: 1.0e-05, settings: {step: 6.852, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 10011, power: 4}}, budget: {rounds: 11013}, cost_to_target: 9317.0, final_value: 8.655e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 1.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 20312, power: 4}}, final_value: 1.049e-06, warning: the winner missed the target on 8 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 0.8409, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 139, power: 2}}, budget: {rounds: 153}, cost_to_target: 125.0, final_value: 0.009487}
    - {method: GNSD, target: 0.001, settings: {step: 11.69, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 707, power: 4}}, budget: {rounds: 778}, cost_to_target: 646.0, final_value: 0.0009805}
    - {method: GNSD, target: 0.0001, settings: {step: 0.3536, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 2148, power: 2}}, budget: {rounds: 2363}, cost_to_target: 1902.0, final_value: 9.221e-05}
    - {method: GNSD, target: 1.0e-05, settings: {step: 2.018, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 10105, power: 4}}, budget: {rounds: 11116}, cost_to_target: 8784.0, final_value: 7.749e-06}
    - {method: GNSD, target: 1.0e-06, settings: {step: 4.757, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 20312, power: 4}}, final_value: 1.212e-06, warning: the winner missed the target on 8 of 8 fresh seeds}
  - case: {dataset: w8a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 1.0, laziness: 0.0, decay: 28.5, schedule: null}, budget: {rounds: 218}, cost_to_target: 87.0, final_value: 0.008742}
    - {method: D-GET, target: 0.001, settings: {step: 1.0, laziness: 0.0, decay: null, schedule: null}, budget: {rounds: 768}, cost_to_target: 307.0, final_value: 0.0004117}
    - {method: D-GET, target: 0.0001, settings: {step: 1.414, laziness: 0.0, decay: null, schedule: null}, budget: {rounds: 1458}, cost_to_target: 583.0, final_value: 1.156e-06}
    - {method: D-GET, target: 1.0e-05, settings: {step: 3.2, laziness: 0.0, decay: 2040.0, schedule: null}, budget: {rounds: 4000}, cost_to_target: 1600.0, final_value: 2.716e-09}
    - {method: D-GET, target: 1.0e-06, settings: {step: 2.0, laziness: 0.0, decay: null, schedule: null}, budget: {rounds: 2933}, cost_to_target: 1173.0, final_value: 6.248e-10}
    - {method: NEXT, target: 0.01, settings: {step: 2.0, laziness: 0.0, decay: 28.0}, budget: {rounds: 63}, cost_to_target: 25.0, final_value: 0.007888}
    - {method: NEXT, target: 0.001, settings: {step: 8.0, laziness: 0.0, decay: 35.0}, budget: {rounds: 300}, cost_to_target: 120.0, final_value: 0.0004994}
    - {method: NEXT, target: 0.0001, settings: {step: 11.31, laziness: 0.0, decay: 41.75}, budget: {rounds: 710}, cost_to_target: 284.0, final_value: 2.008e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 16.0, laziness: 0.0, decay: 65.0}, budget: {rounds: 1095}, cost_to_target: 438.0, final_value: 2.119e-07}
    - {method: NEXT, target: 1.0e-06, settings: {step: 19.03, laziness: 0.0, decay: 43.9}, budget: {rounds: 1350}, cost_to_target: 540.0, final_value: 2.732e-08}
    - {method: PSGD, target: 0.01, settings: {step: 2.828, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 80, power: 4}}, budget: {rounds: 88}, cost_to_target: 61.0, final_value: 0.007411}
    - {method: PSGD, target: 0.001, settings: {step: 9.6, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 169, power: 4}}, budget: {rounds: 186}, cost_to_target: 146.0, final_value: 0.0007807}
    - {method: PSGD, target: 0.0001, settings: {step: 22.63, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 321, power: 4}}, budget: {rounds: 354}, cost_to_target: 291.0, final_value: 5.154e-05}
    - {method: PSGD, target: 1.0e-05, settings: {step: 16.0, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 511, power: 4}}, budget: {rounds: 563}, cost_to_target: 461.0, final_value: 5.423e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 6.727, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 2278, power: 4}}, budget: {rounds: 2506}, cost_to_target: 2006.0, final_value: 8.97e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 2.378, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 60, power: 2}}, budget: {rounds: 66}, cost_to_target: 45.0, final_value: 0.007484}
    - {method: GNSD, target: 0.001, settings: {step: 16.0, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 154, power: 4}}, budget: {rounds: 170}, cost_to_target: 120.0, final_value: 0.0004976}
    - {method: GNSD, target: 0.0001, settings: {step: 32.0, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 317, power: 4}}, budget: {rounds: 349}, cost_to_target: 265.0, final_value: 4.042e-05}
    - {method: GNSD, target: 1.0e-05, settings: {step: 19.03, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 680, power: 4}}, budget: {rounds: 749}, cost_to_target: 583.0, final_value: 5.599e-06}
    - {method: GNSD, target: 1.0e-06, settings: {step: 6.727, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 2278, power: 4}}, budget: {rounds: 2506}, cost_to_target: 2006.0, final_value: 8.913e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
  - case: {dataset: w8a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.5, laziness: 0.0, decay: 81.0, schedule: null}, budget: {rounds: 183}, cost_to_target: 73.0, final_value: 0.008726}
    - {method: D-GET, target: 0.001, settings: {step: 1.0, laziness: 0.5, decay: 130.0, schedule: null}, budget: {rounds: 1095}, cost_to_target: 438.0, final_value: 0.0005255}
    - {method: D-GET, target: 0.0001, settings: {step: 0.7071, laziness: 0.5, decay: 844.0, schedule: null}, budget: {rounds: 2383}, cost_to_target: 953.0, final_value: 3.66e-05}
    - {method: D-GET, target: 1.0e-05, settings: {step: 0.5, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 25048, power: 2}}, budget: {rounds: 6653}, cost_to_target: 2661.0, final_value: 3.324e-06}
    - {method: D-GET, target: 1.0e-06, settings: {step: 1.402, laziness: 0.5, decay: 1500.0, schedule: null}, cost_to_target: 10425.0, final_value: 6.448e-07}
    - {method: NEXT, target: 0.01, settings: {step: 9.514, laziness: 0.0, decay: 1.0}, budget: {rounds: 128}, cost_to_target: 51.0, final_value: 0.008185}
    - {method: NEXT, target: 0.001, settings: {step: 38.05, laziness: 0.0, decay: 1.945}, budget: {rounds: 325}, cost_to_target: 130.0, final_value: 0.0003939}
    - {method: NEXT, target: 0.0001, settings: {step: 64.0, laziness: 0.0, decay: 2.022}, budget: {rounds: 728}, cost_to_target: 291.0, final_value: 6.835e-05}
    - {method: NEXT, target: 1.0e-05, settings: {step: 4.0, laziness: 0.0, decay: 309.0}, budget: {rounds: 3485}, cost_to_target: 1394.0, final_value: 4.55e-06}
    - {method: NEXT, target: 1.0e-06, settings: {step: 2.828, laziness: 0.0, decay: 940.0}, budget: {rounds: 9665}, cost_to_target: 3866.0, final_value: 5.263e-07}
    - {method: PSGD, target: 0.01, settings: {step: 2.378, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 86, power: 4}}, budget: {rounds: 95}, cost_to_target: 81.0, final_value: 0.00942}
    - {method: PSGD, target: 0.001, settings: {step: 11.31, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 257, power: 4}}, budget: {rounds: 283}, cost_to_target: 249.0, final_value: 0.001059}
    - {method: PSGD, target: 0.0001, settings: {step: 9.511, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 681, power: 4}}, budget: {rounds: 750}, cost_to_target: 609.0, final_value: 8.401e-05}
    - {method: PSGD, target: 1.0e-05, settings: {step: 5.657, laziness: 0.25, decay: null, schedule: {name: polynomial, iterations: 4005, power: 4}}, budget: {rounds: 4406}, cost_to_target: 3398.0, final_value: 5.734e-06, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: PSGD, target: 1.0e-06, settings: {step: 3.364, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 20312, power: 4}}, cost_to_target: 18058.0, final_value: 6.522e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 0.01, settings: {step: 1.682, laziness: 0.0, decay: null, schedule: {name: polynomial, iterations: 94, power: 4}}, budget: {rounds: 104}, cost_to_target: 63.0, final_value: 0.008868}
    - {method: GNSD, target: 0.001, settings: {step: 8.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 318, power: 4}}, budget: {rounds: 350}, cost_to_target: 284.0, final_value: 0.0007408}
    - {method: GNSD, target: 0.0001, settings: {step: 2.0, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 802, power: 2}}, budget: {rounds: 883}, cost_to_target: 796.0, final_value: 0.000107}
    - {method: GNSD, target: 1.0e-05, settings: {step: 1.009, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 5562, power: 2}}, budget: {rounds: 6119}, cost_to_target: 5589.0, final_value: 1.445e-05, warning: the winner missed the target on 1 of 8 fresh seeds}
    - {method: GNSD, target: 1.0e-06, settings: {step: 3.364, laziness: 0.5, decay: null, schedule: {name: polynomial, iterations: 20312, power: 4}}, cost_to_target: 18058.0, final_value: 7.258e-07, warning: the winner missed the target on 1 of 8 fresh seeds}
- name: tuned_decay
  note: PSGD's step decays as 1/(1 + t/decay), which needs no horizon. Both methods are tuned for each gap.
  datasets: [a9a, w8a]
  objectives: [logistic, robust]
  seeds: 20
  samples: 20000000
  targets: [0.01, 0.001, 0.0001]
  tune_for: each
  methods:
  - {method: DGET, label: D-GET, step: auto, batch: auto, epoch: auto}
  - {method: PSGD, step: auto, batch: auto, decay: auto}
  pinned:
  - case: {dataset: a9a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.08839, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 89528}, cost_to_target: 35811.0, final_value: 0.01152}
    - {method: D-GET, target: 0.001, settings: {step: 0.1768, batch: 4, epoch: null, decay: null, schedule: null}, budget: {samples: 265105}, cost_to_target: 106042.0, final_value: 0.0003823}
    - {method: D-GET, target: 0.0001, settings: {step: 0.1868, batch: 3, epoch: 1024, decay: null, schedule: null}, budget: {samples: 437108}, cost_to_target: 174843.0, final_value: 5.76e-05}
    - {method: PSGD, target: 0.01, settings: {step: 1.189, batch: 1, decay: 8.35}, budget: {samples: 10950}, cost_to_target: 4380.0, final_value: 0.00694}
    - {method: PSGD, target: 0.001, settings: {step: 0.4998, batch: 1, decay: 117.5}, budget: {samples: 170075}, cost_to_target: 68030.0, final_value: 0.0008898}
    - {method: PSGD, target: 0.0001, settings: {step: 0.25, batch: 16, decay: 940.0}, budget: {samples: 8860400}, cost_to_target: 3544160.0, final_value: 3.611e-05}
  - case: {dataset: a9a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.03125, batch: 4, epoch: 4096, decay: null, schedule: null}, budget: {samples: 213103}, cost_to_target: 85241.0, final_value: 0.007454}
    - {method: D-GET, target: 0.001, settings: {step: 0.03271, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 406385}, cost_to_target: 162554.0, final_value: 0.0002072}
    - {method: D-GET, target: 0.0001, settings: {step: 0.04848, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 618990}, cost_to_target: 247596.0, final_value: 5.109e-05}
    - {method: PSGD, target: 0.01, settings: {step: 0.5775, batch: 1, decay: 18.75}, budget: {samples: 28175}, cost_to_target: 11270.0, final_value: 0.009207}
    - {method: PSGD, target: 0.001, settings: {step: 0.7071, batch: 4, decay: 40.25}, budget: {samples: 397400}, cost_to_target: 158960.0, final_value: 0.0006202}
    - {method: PSGD, target: 0.0001, settings: {step: 0.3534, batch: 64, decay: 244.0}, budget: {samples: 15788800}, cost_to_target: 6315520.0, final_value: 9.325e-05}
  - case: {dataset: w8a, objective: logistic, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.2102, batch: 1, epoch: null, decay: 328.0, schedule: null}, budget: {samples: 128223}, cost_to_target: 51289.0, final_value: 0.04616}
    - {method: D-GET, target: 0.001, settings: {step: 0.3955, batch: 1, epoch: 1024, decay: null, schedule: null}, budget: {samples: 284545}, cost_to_target: 113818.0, final_value: 0.0007659}
    - {method: D-GET, target: 0.0001, settings: {step: 1.0, batch: 16, epoch: 256, decay: null, schedule: null}, budget: {samples: 1029863}, cost_to_target: 411945.0, final_value: 3.506e-05}
    - {method: PSGD, target: 0.01, settings: {step: 2.378, batch: 1, decay: 4.175}, budget: {samples: 5425}, cost_to_target: 2170.0, final_value: 0.007559}
    - {method: PSGD, target: 0.001, settings: {step: 2.827, batch: 1, decay: 34.38}, budget: {samples: 96650}, cost_to_target: 38660.0, final_value: 0.0004625}
    - {method: PSGD, target: 0.0001, settings: {step: 0.06248, batch: 1, decay: 7950.0}, budget: {samples: 1573525}, cost_to_target: 629410.0, final_value: 6.485e-05}
  - case: {dataset: w8a, objective: robust, graph: path, nodes: 10, weights: metropolis, partition: shuffled}
    runs:
    - {method: D-GET, target: 0.01, settings: {step: 0.05256, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 133723}, cost_to_target: 53489.0, final_value: 0.01272}
    - {method: D-GET, target: 0.001, settings: {step: 0.03952, batch: 1, epoch: 4096, decay: null, schedule: null}, budget: {samples: 375645}, cost_to_target: 150258.0, final_value: 0.0004569}
    - {method: D-GET, target: 0.0001, settings: {step: 0.03716, batch: 1, epoch: null, decay: null, schedule: null}, budget: {samples: 652868}, cost_to_target: 261147.0, final_value: 4.681e-05}
    - {method: PSGD, target: 0.01, settings: {step: 1.155, batch: 1, decay: 5.68}, budget: {samples: 15575}, cost_to_target: 6230.0, final_value: 0.009234}
    - {method: PSGD, target: 0.001, settings: {step: 0.7068, batch: 1, decay: 73.25}, budget: {samples: 219600}, cost_to_target: 87840.0, final_value: 0.0004504}
    - {method: PSGD, target: 0.0001, settings: {step: 1.414, batch: 16, decay: 61.45}, budget: {samples: 6229600}, cost_to_target: 2491840.0, final_value: 5.785e-05}
