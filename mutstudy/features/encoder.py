"""The encoder: from a `Dataset`, through the feature blocks, to the networks' input."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mutstudy.dataset.dataset import Dataset
from mutstudy.features.assay import AssayConfig, get_assay_modes, is_haematology_panel, resolve_assays
from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.cancer_genes import rank_genes
from mutstudy.features.encoding import (
    EXOME,
    NONSENSE,
    SILENT,
    UNKNOWN,
    EncodedSamples,
    encode_variants,
    get_allele_keys,
)
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.genome.panel import get_shipped_panels


@dataclass(frozen=True)
class EncoderConfig:
    """The settings that all feature blocks share."""

    assay: AssayConfig = field(default_factory=AssayConfig)
    reference_panel: str = "IMPACT468"  # its genes are cancer genes, beside those of the training samples' panels
    ranked_gene_count: int = 100  # further cancer genes, by their excess of variants in training exomes
    min_vaf: float = 0.05  # a variant below it may be a driver, so it counts as a marker, but not in the dense blocks
    drop_panel_silent: bool = True  # most panel pipelines report no silent variant, so having one names the pipeline


@dataclass(frozen=True)
class FeatureBatch:
    """The networks' input."""

    dense: np.ndarray  # (samples, dense features), standardised
    sparse: csr_array  # (samples, sparse features)
    assay_mode: np.ndarray  # per sample, an index into ASSAY_MODES
    has_segments: np.ndarray
    is_haematology: np.ndarray  # whether the design is one for blood cancers

    def __getitem__(self, key: Any) -> FeatureBatch:
        return FeatureBatch(**{name: values[key] for name, values in vars(self).items()})


def drop_low_vaf(samples: EncodedSamples, min_vaf: float) -> EncodedSamples:
    """Drop variants below `min_vaf`. A sample with few others, such as plasma, keeps them with its VAFs hidden."""
    if not (is_low := samples.variants["vaf"] < min_vaf).any():
        return samples
    low_counts, other_counts = samples.count_variants(is_low), samples.count_variants(~is_low)
    is_dilute = ((other_counts < 10) & (low_counts > other_counts))[samples.sample_index]
    variants = samples.variants.copy()
    variants["vaf"][is_dilute] = np.nan
    return replace(samples, variants=variants).filter_variants(is_dilute | ~is_low)


@dataclass(eq=False)
class Encoder:
    """The feature blocks and all that is learned before the networks. Attributes ending in `_` are stored."""

    blocks: tuple[FeatureBlock, ...]
    config: EncoderConfig = EncoderConfig()

    def fit_genes(self, dataset: Dataset, panel_genes: tuple[str, ...] = ()) -> Self:
        """Learn from the training `dataset` what `encode` needs. `panel_genes` are further cancer gene symbols."""
        variants, sample_index = encode_variants(dataset)
        shipped = get_shipped_panels()
        self.panel_gene_mask_ = np.isin(get_gene_map().names, panel_genes)
        for panel in (shipped[self.config.reference_panel], *map(dataset.panels.get, set(dataset.samples.panel))):
            self.panel_gene_mask_ |= panel is not None and panel.gene_coverage > 0
        self.cancer_gene_mask_ = self.panel_gene_mask_.copy()
        self.panel_gene_mask_ |= np.any([panel.gene_coverage > 0 for panel in shipped.values()], 0)
        panel_index = resolve_assays(dataset, variants, sample_index, self.panel_gene_mask_, self.config.assay)[0]
        in_exome = (panel_index == EXOME)[sample_index]
        ranked = rank_genes(variants[in_exome], sample_index[in_exome])
        self.cancer_gene_mask_[ranked[: self.config.ranked_gene_count]] = True
        is_nonsense = self.cancer_gene_mask_[variants["gene"]] & (variants["effect"] == NONSENSE)
        self.nonsense_alleles_ = np.unique(get_allele_keys(variants[is_nonsense]))
        return self

    def fit_blocks(self, samples: EncodedSamples, labels: np.ndarray, augmented: EncodedSamples) -> Self:
        """Fit the blocks on training `samples` and their `labels`, and the scaling on an `augmented` view of them."""
        for block in self.blocks:
            block.fit(samples, labels)
        parts = self._transform_blocks(augmented)[0]
        # The mean of a feature's own spread and its block's, so that near-constant features are not amplified.
        scale = np.concatenate([(part.std(0) + part.std(0).mean()) / 2 for part in parts])
        self.mean_ = np.hstack(parts).mean(0)
        self.inverse_scale_ = np.where(scale > 1e-6, 1 / scale.clip(1e-6), 0).astype(np.float32)
        self.block_widths_ = np.array([part.shape[1] for part in parts])
        return self

    @property
    def block_names(self) -> np.ndarray:
        """Per dense feature, the name of its block."""
        return np.repeat([block.name for block in self.blocks if not block.is_sparse], self.block_widths_)

    def get_block[Block: FeatureBlock](self, block_class: type[Block]) -> Block:
        """Return the block of class `block_class`."""
        return next(block for block in self.blocks if isinstance(block, block_class))

    def encode(self, dataset: Dataset) -> EncodedSamples:
        """Encode `dataset`, and resolve its assays. Variants in genes that a declared panel lacks are left out."""
        variants, sample_index = encode_variants(dataset)
        panel_index, panels = resolve_assays(dataset, variants, sample_index, self.panel_gene_mask_, self.config.assay)
        inputs = {block.name: values for block in self.blocks if (values := block.encode(dataset)) is not None}
        folds = np.full(len(dataset), -1)
        samples = EncodedSamples(variants, sample_index, panel_index, panels, self.cancer_gene_mask_, inputs, folds)
        if not dataset.panels:
            return samples
        declared = [panel.gene_coverage > 0 for panel in dataset.panels.values()]
        covered = np.stack([*declared, np.ones_like(declared[0])])
        design = np.where((panel_index >= 0) & (panel_index < len(declared)), panel_index, -1)
        return samples.filter_variants(covered[design[sample_index], variants["gene"]])

    def transform(self, samples: EncodedSamples) -> FeatureBatch:
        """Compute the networks' input for `samples`."""
        parts, sparse = self._transform_blocks(samples)
        dense = np.hstack(parts)
        dense -= self.mean_
        dense *= self.inverse_scale_
        absent = np.zeros(len(samples), bool)
        present = {block.name: block.get_presence(samples) for block in self.blocks if block.name in samples.inputs}
        assay_mode = get_assay_modes(samples, present.get("spectrum", absent), self.config.assay)
        return FeatureBatch(
            dense,
            sparse,
            assay_mode,
            present.get("copy number", absent),
            is_haematology_panel(samples, self.config.assay),
        )

    def _transform_blocks(self, samples: EncodedSamples) -> tuple[list[np.ndarray], csr_array]:
        variants = samples.variants.copy()
        # A file without consequences gets the nonsense alleles that the training data has annotated.
        rows = np.flatnonzero((variants["effect"] == UNKNOWN) & samples.in_cancer_gene)
        variants["effect"][rows[np.isin(get_allele_keys(variants[rows]), self.nonsense_alleles_)]] = NONSENSE
        samples = replace(samples, variants=variants)
        if self.config.drop_panel_silent:
            is_exome = (samples.panel_index == EXOME)[samples.sample_index]
            samples = samples.filter_variants(is_exome | (variants["effect"] != SILENT))
        filtered = drop_low_vaf(samples, self.config.min_vaf)
        dense = [np.hstack(b.transform(filtered), dtype=np.float32) for b in self.blocks if not b.is_sparse]
        sparse = [part for block in self.blocks if block.is_sparse for part in block.transform(samples)]
        return dense, csr_array(hstack(sparse, format="csr"))
