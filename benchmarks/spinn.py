"""A SPINN fit against the same steps with a dense first layer over every gene. The argument is a study."""

import sys
import time

import torch

from benchmarks.stock import DenseSpinn
from mutstudy import Study
from mutstudy.features.gene_matrix import build_gene_matrix

torch.set_num_threads(1)  # as in the runner
study = Study(*sys.argv[1:] or ["composite"])
train = study.holdout32.splits[0].train
X, y = build_gene_matrix(study.holdout32.dataset[train]), study.holdout32.labels[train]
spinn, seconds = study.build_model("spinn").model, []
for model in (spinn, DenseSpinn(**spinn.get_params() | {"screen": False})):
    start_time = time.process_time()
    model.fit(X, y)
    seconds.append(time.process_time() - start_time)
    objective = model.compute_objective(X, y)
    print(f"{type(model).__name__}: {seconds[-1]:.1f} s, objective {objective:.0f}, {len(model.genes_)} genes")
print(f"{seconds[1] / seconds[0]:.1f} times as fast")
