# Simulated patients, written as MAF and SEG files and read like any others. Needs no download.
version: 2
name: demo
description: Simulated tumours, drawn from per-type summary statistics of TCGA.
budget: quick
reproduces_papers: true
simulate: 900
min_patients: 22
hyperparameters:
  multistudy_ensemble: {prior: taxonomy, min_type_patients: 12}
