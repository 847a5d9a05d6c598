# conda env create -f environment.yml && conda activate mutstudy && mutstudy run demo
name: mutstudy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip: # conda-forge has no Python 3.15 build of these library versions
      - --constraint requirements.txt
      - --editable .[dev]
