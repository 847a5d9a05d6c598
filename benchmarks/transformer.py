"""Training against `nn.TransformerEncoder` padded to 512, with dropout off. The argument is a study."""

import sys
import time

import numpy as np
import torch

from benchmarks.stock import StockTransformer
from mutstudy import Study
from mutstudy.models.transformer import Transformer

torch.set_num_threads(1)  # as in the runner
protocol = Study(*sys.argv[1:] or ["composite"]).cv20
train = np.random.default_rng(0).permutation(protocol.splits[0].train)


def measure_epoch(model_class, rows):
    """Return the CPU seconds of an epoch, less tokenisation, which is the same for both and happens once per fit."""
    dataset, labels, seconds = protocol.dataset[rows], protocol.labels[rows], []
    for epochs in (0, 0, 1):
        start_time = time.process_time()
        model_class(epochs=epochs, dropout=0).fit(dataset, labels)
        seconds.append(time.process_time() - start_time)
    return seconds[2] - min(seconds[:2])


# The two alternate every ten batches, so that a change in the machine's speed affects both.
parts = [train[:64], *np.split(train, range(640, len(train), 640))]
warm_up, *timings = [[measure_epoch(cls, part) for cls in (Transformer, StockTransformer)] for part in parts]
own, stock = np.sum(timings, 0)
print(f"An epoch of {len(train):,} samples: {own:.1f} s against {stock:.1f} s, {stock / own:.1f} times as fast")
