# micromamba create -f environment.yml && micromamba activate dgetlab
# Snakemake is not on conda-forge, so the pinned packages come from pip.
name: dgetlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - c-compiler  # for Snakemake's dependency `immutables`, which has no wheel for Python 3.15
  - pip
  - pip:
      - --constraint requirements.txt
      - --editable .[notebook,slurm]
