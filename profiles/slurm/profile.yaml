# Needs the `slurm` extra, and a directory and a Python environment that the compute nodes share.
# Each rule declares its memory and time. To change one: --set-resources simulate:mem_mb=16000
executor: slurm
jobs: 100
latency-wait: 60
# Short jobs share a submission, which requests the total memory of those that can run at once.
# `judge` is in no group, because it would join all studies into one.
groups:
  - partition=prepare
  - aggregate=report
  - draw=report
group-components:
  - prepare=2
