# For `snakemake --sdm conda` in a checkout. The workflow sets DGETLAB_ROOT, and pip fills it in.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - c-compiler  # for Snakemake's dependency `immutables`, which has no wheel for Python 3.15
  - pip
  - pip:
      - --constraint ${DGETLAB_ROOT}/requirements.txt
      - --editable ${DGETLAB_ROOT}
