# conda env create -f environment.yml && conda activate dbmlib && snakemake
name: dbmlib
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  # Through pip, so that the versions are those of the committed results; also, Snakemake is not on
  # conda-forge. For a GPU, add gpu to the extras.
  - pip:
      - --constraint constraints.txt
      - --editable .[workflow,dev]
