# The published study. docs/data.md describes the directory that MUTSTUDY_DATA names.
version: 2
name: composite
description: >-
  TCGA exomes from three call sets, since no open set at hand covers every type:
  MC3 where it has the type, GDC for COAD, LUAD, LUSC and SKCM, and Firehose for STAD and UCEC.
  The multi-study model adds 59 other studies of exomes, genomes and panels.
reproduces_papers: true
cohort: [tcga]
samples: $MUTSTUDY_DATA/samples.tsv.gz
hyperparameters:
  multistudy_ensemble: {prior: taxonomy, min_type_patients: 60}

# The external validation of models trained on TCGA alone has its own roles, and one more panel study.
external:
  samples: $MUTSTUDY_DATA/external/samples.tsv
  files: $MUTSTUDY_DATA/external/*.maf.gz

studies:
  tcga:
    call_sets:
      mc3:
        files: $MUTSTUDY_DATA/tcga/mc3/*.maf.gz
      gdc:
        files: $MUTSTUDY_DATA/tcga/gdc/*.maf.gz
        types: [COAD, LUAD, LUSC, SKCM]
      firehose:
        files: $MUTSTUDY_DATA/tcga/firehose/*.maf.gz
        types: [STAD, UCEC]
    labels:
      file: $MUTSTUDY_DATA/tcga/patients.tsv
      sample: patient
    samples: $MUTSTUDY_DATA/tcga/sex.tsv
    segments: $MUTSTUDY_DATA/copy_number/tcga.seg.gz
    spectrum: $MUTSTUDY_DATA/tcga/mc3.SBS1536.tsv.gz
    assay: exome
  bernard2022: $MUTSTUDY_DATA/studies/bernard2022.maf.gz
  blca_robinson2019: $MUTSTUDY_DATA/external/blca_robinson2019.maf.gz
  brca_pcawg2020: $MUTSTUDY_DATA/external/brca_pcawg2020.maf.gz
  brca_stephens2012: $MUTSTUDY_DATA/external/brca_stephens2012.maf.gz
  bueno2016: $MUTSTUDY_DATA/studies/bueno2016.maf.gz
  chatila2023: $MUTSTUDY_DATA/studies/chatila2023.maf.gz
  crowdis2022:
    files: $MUTSTUDY_DATA/studies/crowdis2022.maf.gz
    segments: $MUTSTUDY_DATA/copy_number/crowdis2022.seg.gz
  dou2020: $MUTSTUDY_DATA/studies/dou2020.maf.gz
  gingras2016: $MUTSTUDY_DATA/studies/gingras2016.maf.gz
  grande2019: $MUTSTUDY_DATA/studies/grande2019.maf.gz
  hedberg2016: $MUTSTUDY_DATA/studies/hedberg2016.maf.gz
  hnsc_pcawg2020: $MUTSTUDY_DATA/external/hnsc_pcawg2020.maf.gz
  ho2013: $MUTSTUDY_DATA/studies/ho2013.maf.gz
  holmfeldt2013: $MUTSTUDY_DATA/studies/holmfeldt2013.maf.gz
  hu2018: $MUTSTUDY_DATA/studies/hu2018.maf.gz
  hu2019: $MUTSTUDY_DATA/studies/hu2019.maf.gz
  huang2023: $MUTSTUDY_DATA/studies/huang2023.maf.gz
  johnson2014: $MUTSTUDY_DATA/studies/johnson2014.maf.gz
  jung2019:
    files: $MUTSTUDY_DATA/studies/jung2019.maf.gz
    segments: $MUTSTUDY_DATA/copy_number/jung2019.seg.gz
  kirc_braun2020: $MUTSTUDY_DATA/external/kirc_braun2020.maf.gz
  lacy2020: $MUTSTUDY_DATA/studies/lacy2020.maf.gz
  laml_bottomly2022: $MUTSTUDY_DATA/external/laml_bottomly2022.maf.gz
  laml_pcawg2020: $MUTSTUDY_DATA/external/laml_pcawg2020.maf.gz
  lamy2016: $MUTSTUDY_DATA/studies/lamy2016.maf.gz
  lin2017: $MUTSTUDY_DATA/studies/lin2017.maf.gz
  luad_zhang2021: $MUTSTUDY_DATA/external/luad_zhang2021.maf.gz
  martelotto2015: $MUTSTUDY_DATA/studies/martelotto2015.maf.gz
  mitani2016: $MUTSTUDY_DATA/studies/mitani2016.maf.gz
  morrissy2016: $MUTSTUDY_DATA/studies/morrissy2016.maf.gz
  mouw2017: $MUTSTUDY_DATA/studies/mouw2017.maf.gz
  nguyen2022: $MUTSTUDY_DATA/studies/nguyen2022.maf.gz
  nikzainal2012: $MUTSTUDY_DATA/studies/nikzainal2012.maf.gz
  paad_witkiewicz2015:
    files: $MUTSTUDY_DATA/external/paad_witkiewicz2015.maf.gz
    segments: $MUTSTUDY_DATA/copy_number/paad_witkiewicz2015.seg.gz
  papaemmanuil2016: $MUTSTUDY_DATA/studies/papaemmanuil2016.maf.gz
  patch2015: $MUTSTUDY_DATA/studies/patch2015.maf.gz
  pcawg2020_bone_epithelial: $MUTSTUDY_DATA/studies/pcawg2020_bone_epithelial.maf.gz
  pcawg2020_cartilage: $MUTSTUDY_DATA/studies/pcawg2020_cartilage.maf.gz
  pcawg2020_cll: $MUTSTUDY_DATA/studies/pcawg2020_cll.maf.gz
  pcawg2020_mbl: $MUTSTUDY_DATA/studies/pcawg2020_mbl.maf.gz
  pcawg2020_mpn: $MUTSTUDY_DATA/studies/pcawg2020_mpn.maf.gz
  pcawg2020_os: $MUTSTUDY_DATA/studies/pcawg2020_os.maf.gz
  pcawg2020_past: $MUTSTUDY_DATA/studies/pcawg2020_past.maf.gz
  pereira2016: $MUTSTUDY_DATA/studies/pereira2016.maf.gz
  pmid32929369: $MUTSTUDY_DATA/studies/pmid32929369.maf.gz
  prad_armenia2018: $MUTSTUDY_DATA/external/prad_armenia2018.maf.gz
  prad_fraser2017: $MUTSTUDY_DATA/external/prad_fraser2017.maf.gz
  puente2015: $MUTSTUDY_DATA/studies/puente2015.maf.gz
  riaz2017: $MUTSTUDY_DATA/studies/riaz2017.maf.gz
  roh2017: $MUTSTUDY_DATA/studies/roh2017.maf.gz
  rustad2020: $MUTSTUDY_DATA/studies/rustad2020.maf.gz
  scarpa2017: $MUTSTUDY_DATA/studies/scarpa2017.maf.gz
  skcm_vanallen2015:
    files: $MUTSTUDY_DATA/external/skcm_vanallen2015.maf.gz
    segments: $MUTSTUDY_DATA/copy_number/skcm_vanallen2015.seg.gz
  snyder2014: $MUTSTUDY_DATA/studies/snyder2014.maf.gz
  stad_kakiuchi2014: $MUTSTUDY_DATA/external/stad_kakiuchi2014.maf.gz
  su2021: $MUTSTUDY_DATA/studies/su2021.maf.gz
  tazi2022: $MUTSTUDY_DATA/studies/tazi2022.maf.gz
  wu2011: $MUTSTUDY_DATA/studies/wu2011.maf.gz
  xue2019: $MUTSTUDY_DATA/studies/xue2019.maf.gz
  zehir2017:
    files: $MUTSTUDY_DATA/studies/zehir2017.maf.gz
    segments: $MUTSTUDY_DATA/copy_number/zehir2017.seg.gz
