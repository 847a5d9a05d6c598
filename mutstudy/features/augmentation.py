"""Augmentation: views of the training samples as other laboratories and other assays would report them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset, gather_rows
from mutstudy.features.encoder import Encoder
from mutstudy.features.encoding import (
    EXOME,
    NONSENSE,
    SILENT,
    SNV_CHANGE_COUNT,
    UNKNOWN,
    UNKNOWN_PANEL,
    EncodedSamples,
)
from mutstudy.genome.gene_map import get_gene_map
from mutstudy.genome.panel import Panel, get_shipped_panels


@dataclass(frozen=True)
class AugmentationConfig:
    """Probabilities per view, unless stated otherwise."""

    exome_to_panel: float = 0.25
    panel_to_panel: float = 0.3  # to another design
    panel_to_exome: float = 0.15  # with the passengers of an exome of similar burden
    undeclared_panel: float = 0.25
    random_design_count: int = 40
    min_donor_count: int = 30  # exomes of a type, below which passengers come from any type
    noisy_exome: float = 0.45
    noisy_panel: float = 0.6
    # The rest are conditional on a noisy view.
    no_vaf: float = 0.45
    no_consequence: float = 0.25
    no_silent: float = 0.4
    no_indels: float = 0.2
    no_variants: float = 0.02
    missed_calls: float = 0.5
    false_calls: float = 0.5
    germline_calls: float = 0.2  # of panels, as in tumour-only sequencing
    more_passengers: float = 0.6
    foreign_passengers: float = 0.35


def draw_random_designs(samples: EncodedSamples, count: int, rng: np.random.Generator) -> list[Panel]:
    """Draw `count` gene panels of 15 to 400 cancer genes. Frequently mutated genes are the most likely to be drawn."""
    mask = samples.cancer_gene_mask
    density = (np.bincount(samples.variants["gene"], minlength=len(mask)) + 1) / (get_gene_map().sizes + 2000)
    scores = np.where(mask, 2 * np.log(density), -np.inf)
    sizes = np.geomspace(15, 400, count).astype(int)
    rankings = np.argsort(-scores - rng.gumbel(size=(count, len(mask))))
    return [Panel.from_genes("random", np.sort(genes[:size])) for genes, size in zip(rankings, sizes, strict=True)]


class Augmenter:
    """Draws views of training samples.

    Parameters
    ----------
    dataset
        The training samples. A view takes its variants from any call set that has the sample.
    encoder
        An encoder after `fit_genes`.
    config
        The probabilities.
    rng
        Draws the random panel designs.
    folds
        Each sample's cross-fitting fold, if the encoder is fitted on these samples.
    """

    def __init__(
        self,
        dataset: Dataset,
        encoder: Encoder,
        config: AugmentationConfig,
        rng: np.random.Generator,
        *,
        folds: np.ndarray | None = None,
    ) -> None:
        self.config, self.blocks, self.samples = config, encoder.blocks, encoder.encode(dataset)
        if folds is not None:
            self.samples = replace(self.samples, folds=folds)
        call_sets = [self.samples, *map(encoder.encode, dataset.alternate_call_sets.values())]
        for block in self.blocks:
            if block.name in self.samples.inputs:
                values, *alternates = (call_set.inputs[block.name] for call_set in call_sets)
                block.fit_call_sets(values, alternates)
        self.variants = np.concatenate([call_set.variants for call_set in call_sets], dtype=self.samples.variants.dtype)
        self.counts = np.stack([call_set.count_variants() for call_set in call_sets])  # (call sets, samples)
        self.is_exome = self.samples.panel_index == EXOME
        self.exome_rows = np.flatnonzero(self.is_exome[self.samples.sample_index])
        shipped, random = (
            list(get_shipped_panels().values()),
            draw_random_designs(self.samples, config.random_design_count, rng),
        )
        self.panels = (*self.samples.panels, *shipped, *random)
        # Shipped designs are drawn more often than random ones, and hotspot designs most often.
        weights = [0] * len(self.samples.panels)
        weights += [3 if panel.gene_coverage[panel.gene_coverage > 0].mean() > 0.5 else 12 for panel in shipped]
        self.design_weights = np.array(weights + [1] * len(random)) / (sum(weights) + len(random))
        self.donors = np.full((len(dataset), 1), -1)

    def assign_donors(self, labels: np.ndarray, eligible: np.ndarray, rng: np.random.Generator) -> None:
        """Give each panel sample `eligible` exomes of its type and burden quantile, to take passengers from."""
        table = pd.DataFrame(
            {"label": labels, "burden": self.counts[0], "rate": self.counts[0] / (self.samples.megabases + 0.1)}
        )
        exomes, panels = table[self.is_exome & eligible].sort_values("burden"), table[~self.is_exome]
        self.donors = np.full((len(table), 16), -1)
        for label, group in panels.groupby("label") if len(exomes) else ():
            pool, quantiles = exomes.index[exomes.label == label], group.rate.rank(pct=True)
            if len(pool) < self.config.min_donor_count:
                pool, quantiles = exomes.index, panels.rate.rank(pct=True)[group.index]
            jittered = np.abs(quantiles.to_numpy()[:, None] + rng.normal(0, 0.15, (len(group), 16)))
            self.donors[group.index] = pool.to_numpy()[((1 - np.abs(1 - jittered)) * (len(pool) - 1)).astype(int)]

    def draw(
        self, indices: np.ndarray, rng: np.random.Generator, *, noise: bool = True
    ) -> tuple[EncodedSamples, np.ndarray]:
        """Draw a view of each sample in `indices`.

        Parameters
        ----------
        indices
            Rows of the dataset, which may repeat.
        rng
            The source of randomness.
        noise
            If false, samples are only cut down to panels and lose optional inputs.

        Returns
        -------
        The views, and each view's `panel_index` before any design was hidden as `UNKNOWN_PANEL`.
        """
        config, count, from_exome = self.config, len(indices), self.is_exome[indices]
        donors = self.donors[indices, rng.integers(self.donors.shape[1], size=count)]
        is_cut = rng.random(count) < np.where(from_exome, config.exome_to_panel, config.panel_to_panel)
        has_donor = noise & (donors >= 0) & (rng.random(count) < config.panel_to_exome)
        design = np.where(
            is_cut, rng.choice(len(self.panels), count, p=self.design_weights), self.samples.panel_index[indices]
        )
        design[has_donor] = EXOME
        is_panel = design != EXOME
        noisy = noise & (rng.random(count) < np.where(is_panel, config.noisy_panel, config.noisy_exome))

        call_set = noise * ((self.counts[:, indices] > 0) * rng.random((len(self.counts), count))).argmax(0)
        rows, sample_index = gather_rows(self.counts.ravel(), call_set * len(self.is_exome) + indices)
        donor_rows, donor_index = gather_rows(self.counts[0], donors[has_donor])
        is_passenger = ~self.samples.in_cancer_gene[donor_rows] | (self.variants["effect"][donor_rows] == SILENT)
        view = replace(
            self.samples,
            variants=self.variants.take(np.concatenate([rows, donor_rows[is_passenger]])),
            sample_index=np.concatenate([sample_index, np.flatnonzero(has_donor)[donor_index[is_passenger]]]),
            panel_index=design,
            panels=self.panels,
            inputs={name: values[indices] for name, values in self.samples.inputs.items()},
            folds=self.samples.folds[np.where(has_donor, donors, indices)],
        )
        retained = np.ones(count)
        if noise:
            view, retained = self._perturb_calls(view, noisy, from_exome | has_donor, rng)
        view = self._cut_to_designs(view, is_cut & ~has_donor)
        view = self._hide_fields(view, noisy, rng)
        inputs = {
            b.name: b.augment(view.inputs[b.name], noisy, retained, rng) for b in self.blocks if b.name in view.inputs
        }
        is_hidden = is_panel & (rng.random(count) < config.undeclared_panel)
        is_empty = noisy & (rng.random(count) < config.no_variants)
        view = replace(view, inputs=inputs, panel_index=np.where(is_hidden | is_empty, UNKNOWN_PANEL, design))
        return view.filter_variants(~is_empty[view.sample_index]), design

    def _perturb_calls(
        self, view: EncodedSamples, noisy: np.ndarray, has_exome: np.ndarray, rng: np.random.Generator
    ) -> tuple[EncodedSamples, np.ndarray]:
        """Remove and add calls. Also return the fraction of each sample's own passengers that remains."""
        config, count, burden, is_panel = self.config, len(view), view.count_variants(), view.panel_index != EXOME

        def select(probability: float) -> np.ndarray:
            return noisy & (rng.random(count) < probability)

        # Calls in cancer genes are missed half as often, since laboratories examine those genes closely. A sample that
        # gets foreign passengers keeps little but its drivers, as a never-smoker's lung cancer does.
        loss = rng.random(count) * np.where(select(config.missed_calls) & ~is_panel, 0.7, np.where(has_exome, 0.2, 0.1))
        foreign = select(config.foreign_passengers) & has_exome
        retention = np.stack([rng.exponential(10, count), np.full(count, 200)], 1) / burden.clip(1)[:, None]
        retention = np.where(foreign[:, None], retention.clip(max=1), 1) * (1 - loss[:, None] * [1, 0.5])
        is_driver = view.in_cancer_gene & (view.variants["effect"] != SILENT)
        kept = view.filter_variants(
            rng.random(len(is_driver), np.float32) < retention.take(2 * view.sample_index + is_driver)
        )
        if not len(self.exome_rows):
            return kept, 1 - loss

        own = (
            (select(config.more_passengers) & has_exome & ~foreign)
            * burden
            * rng.exponential(np.where(is_panel, 0.8, 2))
        )
        false = select(config.false_calls) * (burden * rng.exponential(0.25, count) + rng.exponential(4, count))
        false = np.where(foreign, rng.lognormal(3.2, 0.8, count), false.clip(max=200))
        germline = (select(config.germline_calls) & is_panel) * rng.exponential(100, count)
        added_counts = np.concatenate([own.clip(max=300), false, germline]).astype(int)
        kind, sample_index = np.divmod(np.repeat(np.arange(3 * count), added_counts), count)
        # A position drawn from all exome calls is nearly always a passenger's, so drivers are seldom copied.
        added = self.variants.take(rng.choice(self.exome_rows, len(kind)))
        own_rows = (np.cumsum(burden) - burden)[sample_index] + (rng.random(len(kind)) * burden[sample_index]).astype(
            int
        )
        template = view.variants.take(np.argsort(view.sample_index, kind="stable").take(own_rows, mode="clip"))
        # The other changes come from the primary call set's samples, each with equal weight.
        other = rng.integers(len(self.is_exome), size=len(kind))
        other_rows = (np.cumsum(self.counts[0]) - self.counts[0])[other] + rng.random(len(kind)) * self.counts[0, other]
        generic = self.variants.take(other_rows.astype(int), mode="clip")
        for field in ("effect", "change", "doublet"):
            added[field] = np.where(
                kind == 0, template[field], np.where(self.is_exome[other], generic[field], added[field])
            )
        added["vaf"] = template["vaf"] * np.where(kind == 1, rng.uniform(0.2, 1, count)[sample_index], 1)
        is_germline = (kind == 2) & ~np.isnan(added["vaf"])
        added["vaf"][is_germline] = rng.normal(0.48, 0.08, is_germline.sum())
        # Half of the samples have one artefact: C>T from formalin, C>A from oxidation, or another substitution.
        artefact = rng.choice([-1, 2, 0, 1, 3, 4, 5], count, p=[0.5, 0.2, 0.14, 0.04, 0.04, 0.04, 0.04])[sample_index]
        damaged = (kind == 1) & (artefact >= 0) & (added["change"] < SNV_CHANGE_COUNT)
        added["change"][damaged] = artefact[damaged] + 6 * rng.integers(2, size=damaged.sum())
        extra = replace(view, variants=added, sample_index=sample_index)
        extra = self._cut_to_designs(extra, view.panel_index >= 0)
        extra = extra.filter_variants((view.panel_index != UNKNOWN_PANEL)[extra.sample_index] | extra.in_cancer_gene)
        variants = np.concatenate([kept.variants, extra.variants], dtype=added.dtype)
        view = replace(view, variants=variants, sample_index=np.concatenate([kept.sample_index, extra.sample_index]))
        return view, np.where(foreign, 0, 1 - loss)

    def _cut_to_designs(self, view: EncodedSamples, is_cut: np.ndarray) -> EncodedSamples:
        mask = ~is_cut[view.sample_index]
        rows = np.flatnonzero(~mask)
        for design, group in pd.Series(rows).groupby(view.panel_index[view.sample_index[rows]]).indices.items():
            panel = self.panels[int(str(design))]
            in_genes = rows[group][panel.gene_coverage[view.variants["gene"][rows[group]]] > 0]
            mask[in_genes] = panel.contains(view.variants["offset"][in_genes])
        return view.filter_variants(mask)

    def _hide_fields(self, view: EncodedSamples, noisy: np.ndarray, rng: np.random.Generator) -> EncodedSamples:
        config, is_panel = self.config, view.panel_index != EXOME

        def select(probability: float | np.ndarray) -> np.ndarray:
            return noisy & (rng.random(len(view)) < probability)

        lost = select(np.where(is_panel, 0.8, config.no_silent))[view.sample_index] & (
            view.variants["effect"] == SILENT
        )
        no_indels = select(np.where(is_panel, 0.05, config.no_indels))
        view = view.filter_variants(
            ~lost & ~(no_indels[view.sample_index] & (view.variants["change"] >= SNV_CHANGE_COUNT))
        )
        variants = view.variants
        variants["effect"][select(config.no_consequence)[view.sample_index] & (variants["effect"] <= NONSENSE)] = (
            UNKNOWN
        )
        purity = np.where(select(config.no_vaf), np.nan, rng.lognormal(0, 0.25 * noisy)).astype(np.float32)
        variants["vaf"] = (variants["vaf"] * purity[view.sample_index]).clip(np.minimum(variants["vaf"], 0.05), 1)
        return view


def augment_dataset(dataset: Dataset, seed: int) -> Dataset:
    """Draw one view of each sample as a `Dataset`, for models that read the variant table.

    Parameters
    ----------
    dataset
        Training samples. Alternate call sets are not used, and an added call has the alleles of its position's source.
    seed
        Seeds the view.

    Returns
    -------
    The same samples with other variants, and no spectra. A hidden VAF hides the read depth too.
    """
    rng, dataset = np.random.default_rng(seed), replace(dataset, alternate_call_sets={})
    augmenter = Augmenter(dataset, Encoder(()).fit_genes(dataset), AugmentationConfig(no_variants=0), rng)
    view = augmenter.draw(np.arange(len(dataset)), rng)[0]
    order = np.lexsort([view.variants["offset"], view.sample_index])
    variants = view.variants[order]
    table = dataset.variants.take(variants["row"]).reset_index(drop=True)
    table = table.assign(
        sample_index=view.sample_index[order].astype(np.int32),
        vaf=variants["vaf"],
        depth=table.depth.mask(np.isnan(variants["vaf"])),
        consequence=table.consequence.mask(variants["effect"] == UNKNOWN, "unknown"),
    )
    return replace(dataset, variants=table).hide_inputs("spectra")
