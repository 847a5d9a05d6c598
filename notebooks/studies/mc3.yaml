# The complete MC3 call set (753 MB), its labels, and ICGC's open projects of the SPINN paper's four types.
version: 2
name: mc3
description: All TCGA exomes from one pipeline, MC3, with ICGC's open projects for external validation.
reproduces_papers: true
download:
  calls: https://api.gdc.cancer.gov/data/1c8cfe5f-e52d-41ba-94da-f15ea1337efc
  calls_md5: 639ad8f8386e98dacc22e439188aa8fa
  labels: https://api.gdc.cancer.gov/data/1b5f413e-a8d1-4d10-92eb-7c4ae739ed81
  labels_md5: a4591b2dcee39591f59e5e25a6ce75fa
  icgc_endpoint: https://object.genomeinformatics.org
  icgc_projects:
    BRCA-UK: BRCA
    BRCA-KR: BRCA
    LAML-KR: LAML
    LAML-CN: LAML
    PACA-AU: PAAD
    PRAD-CA: PRAD
    PRAD-CN: PRAD
