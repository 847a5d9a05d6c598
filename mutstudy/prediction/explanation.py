"""Explain a prediction by occlusion: remove one piece of evidence, and measure the change in log odds."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.spectrum import SUBSTITUTIONS
from mutstudy.features.blocks.markers import Markers
from mutstudy.features.encoding import SNV_CHANGE_COUNT, EncodedSamples
from mutstudy.genome.gene_map import CHROMOSOMES, get_gene_map
from mutstudy.models.trained_model import TrainedModel

# The blocks whose features are zero when the evidence is absent or neutral, with their labels.
BLOCK_LABELS = {
    "copy number": "Copy number, whole genome",
    "spectrum": "Sequence context of substitutions",
    "passengers": "Genes that carry passengers",
    "TERT promoter": "TERT promoter",
    "sex": "Sex",
    "age": "Age",
}
CHANGE_LABELS = [*(f"{name} substitutions" for name in SUBSTITUTIONS), "Indels"]
MAX_GENES = 40  # by marker weight
MAX_VIEW_CALLS = 200_000  # summed over the views that each lack one class of change; the largest classes come first


def _transform_without_chromosomes(model: TrainedModel, tumour: Dataset) -> np.ndarray:
    """Return dense features of `tumour`'s segments, in a row for each autosome with that one's log2 ratios at zero."""
    views = tumour.filter_variants(np.zeros(len(tumour.variants), bool))[np.zeros(22, int)]
    ratios = views.segments.log2_ratio.mask(views.segments.chrom == views.segments.sample_index + 1, 0)
    views = replace(views, segments=views.segments.assign(log2_ratio=ratios))
    return model.encoder.transform(model.encoder.encode(views)).dense


def explain_prediction(model: TrainedModel, tumour: Dataset, encoded: EncodedSamples) -> pd.DataFrame:
    """Measure the effect of each piece of one tumour's evidence on the log probability of each type.

    The difference of two types' effects is the change in their log odds, which does not saturate as a probability
    does. A gene's effect is that of its markers alone, and a class of change's that of its calls on all else. So the
    time is linear in calls.

    Parameters
    ----------
    model
        The model.
    tumour
        One sample, with median-centred segments.
    encoded
        The same sample, as `model.encoder` encoded it within its cohort.

    Returns
    -------
    The effects, with a column per type, indexed by `evidence` (a gene's symbol, or a label) and `call_count`.
    """
    encoder, variants = model.encoder, encoded.variants
    kinds = np.where(variants["change"] < SNV_CHANGE_COUNT, variants["change"] % 6, 6)
    counts = np.bincount(kinds, minlength=7)
    tested = np.argsort(-counts, kind="stable")[
        : min(np.count_nonzero(counts), max(1, MAX_VIEW_CALLS // (len(kinds) + 1)))
    ]
    views = encoded[np.zeros(1 + len(tested), int)]
    features = encoder.transform(views.filter_variants((np.append(-1, tested)[:, None] != kinds).ravel()))
    dense, sparse = features.dense[0], features.sparse[[0]].toarray()[0]
    rows = {
        (CHANGE_LABELS[kind], int(counts[kind])): (own, sparse)
        for kind, own in zip(tested, features.dense[1:], strict=True)
    }

    absent = -encoder.mean_ * encoder.inverse_scale_
    for name, label in BLOCK_LABELS.items():
        if not np.allclose(dense, without := np.where(encoder.block_names == name, absent, dense)):
            rows[label, 0] = without, sparse
    if features.has_segments[0]:
        for name, own in zip(CHROMOSOMES[:22], _transform_without_chromosomes(model, tumour), strict=True):
            rows[f"Copy number, chromosome {name}", 0] = (
                np.where(encoder.block_names == "copy number", own, dense),
                sparse,
            )

    markers = encoder.get_block(Markers)
    carriers = variants[markers.find_carriers(variants)]
    columns = pd.Index(markers.keys_).get_indexer(pd.Index(markers.get_keys(carriers).ravel()))
    column_genes = np.full(len(sparse), -1)
    column_genes[columns[columns >= 0]] = carriers["gene"].repeat(len(columns) // max(1, len(carriers)))[columns >= 0]
    for gene in (
        pd.Series(sparse)[column_genes >= 0].groupby(column_genes[column_genes >= 0]).sum().nlargest(MAX_GENES).index
    ):
        rows[get_gene_map().current_symbols[gene], (carriers["gene"] == gene).sum()] = (
            dense,
            sparse * (column_genes != gene),
        )

    dense_rows, sparse_rows = (
        np.stack(part).astype(np.float32) for part in zip((dense, sparse), *rows.values(), strict=True)
    )
    batch = replace(features[np.zeros(len(dense_rows), int)], dense=dense_rows, sparse=csr_array(sparse_rows))
    log_probabilities = model.get_log_probabilities(batch)
    index = pd.MultiIndex.from_tuples(rows, names=["evidence", "call_count"])
    return pd.DataFrame(log_probabilities[0] - log_probabilities[1:], index, model.classes)
