# For `snakemake --sdm conda`, started at the top of a clone.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - spacy=3.8
  - click  # spaCy imports it and does not ask for it
  - spacy-model-en_core_web_sm=3.8
  # Snakemake reads a copy of this file, two folders below the top.
  - pip:
      - --constraint ../../envs/requirements-dev.txt
      - --editable ../..[spotify]
