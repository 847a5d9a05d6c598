"""The `Dataset`: a sample table with variants, segments and spectra aligned to it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mutstudy.dataset.spectrum import count_spectra
from mutstudy.genome.panel import Panel

# The sample table's columns, with the value of a missing cell. Further columns are kept.
SAMPLE_COLUMNS: dict[str, Any] = {
    "study": "",
    "sample": "",
    "patient": "",  # unique over all studies
    "type": "",  # canonical code: READ is COAD
    "assay": "",  # exome, genome or panel
    "panel": "",  # key of `Dataset.panels`
    "sex": "",  # female or male
    "age": np.nan,
    "role": "",  # train, tuning or test
}
SEGMENT_DTYPES = {"sample_index": "int32", "chrom": "int8", "start": "int32", "end": "int32", "log2_ratio": "float32"}


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + size)` for each of `starts` and `sizes`."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def gather_rows(counts: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the samples `indices` in a table with `counts` rows per sample, and their new sample index."""
    rows = concatenate_ranges((np.cumsum(counts) - counts)[indices], counts[indices])
    return rows, np.repeat(np.arange(len(indices), dtype=np.int32), counts[indices])


def _align_table(table: pd.DataFrame, names: pd.Index, mask: Any = True) -> pd.DataFrame:
    """Replace the column `sample` by its index in `names`, and sort the rows in `mask` by it."""
    column = table["sample"].astype("category").cat
    sample_index = names.get_indexer(column.categories).astype(np.int32)[column.codes]
    rows = np.flatnonzero((sample_index >= 0) & mask)
    rows = rows[np.argsort(sample_index[rows], kind="stable")]
    return table.drop(columns="sample").take(rows).reset_index(drop=True).assign(sample_index=sample_index[rows])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples of any number of studies. Indexing it like an array slices all of its tables.

    Attributes
    ----------
    samples
        A row per (study, sample), with `SAMPLE_COLUMNS` and a range index. Samples with no call are listed.
    variants
        The kept rows of `read_calls`, sorted by `sample_index` and then in genome order.
    segments
        Copy-number segments on GRCh37, with the columns of `SEGMENT_DTYPES`, sorted by `sample_index`.
    spectra
        SBS1536 counts, (samples, 1536). An empty row is an unknown spectrum.
    panels
        The panel designs that `samples.panel` names.
    alternate_call_sets
        The same samples as other pipelines called them, with no variants where a call set lacks the sample.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    segments: pd.DataFrame
    spectra: csr_array
    panels: Mapping[str, Panel] = field(default_factory=dict)
    alternate_call_sets: Mapping[str, Dataset] = field(default_factory=dict)

    @classmethod
    def from_calls(
        cls,
        calls: pd.DataFrame,
        samples: pd.DataFrame | None = None,
        *,
        segments: pd.DataFrame | None = None,
        panels: Mapping[str, Panel] | None = None,
    ) -> Self:
        """Build the dataset of one study.

        Parameters
        ----------
        calls
            A table from `read_calls`. Dropped rows are ignored.
        samples
            A table with unique names in `sample`, and any of `SAMPLE_COLUMNS`. By default, the samples of `calls`.
        segments
            A table from `read_segments`.
        panels
            The designs that `samples.panel` names.

        Returns
        -------
        A dataset with one sample per row of `samples`.

        Examples
        --------
        >>> dataset = Dataset.from_calls(read_calls("cohort.maf"))
        """
        if samples is None:
            samples = pd.DataFrame({"sample": calls["sample"].cat.categories})
        samples = samples.reset_index(drop=True)
        samples = samples.assign(**{name: value for name, value in SAMPLE_COLUMNS.items() if name not in samples})
        samples["patient"] = samples.patient.mask(samples.patient == "", samples["sample"])
        names = pd.Index(samples["sample"])
        variants = _align_table(calls.drop(columns="dropped"), names, (calls.dropped == "kept").to_numpy())
        aligned = pd.DataFrame(columns=list(SEGMENT_DTYPES)) if segments is None else _align_table(segments, names)
        aligned = aligned[list(SEGMENT_DTYPES)].astype(SEGMENT_DTYPES)
        return cls(samples, variants, aligned, count_spectra(variants, len(samples)), panels or {})

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, key: Any) -> Self:
        indices = np.atleast_1d(np.arange(len(self))[key])

        def slice_table(table: pd.DataFrame, counts: np.ndarray) -> pd.DataFrame:
            rows, sample_index = gather_rows(counts, indices)
            return table.take(rows).reset_index(drop=True).assign(sample_index=sample_index)

        return replace(
            self,
            samples=self.samples.take(indices).reset_index(drop=True),
            variants=slice_table(self.variants, self.variant_counts),
            segments=slice_table(self.segments, self.segment_counts),
            spectra=self.spectra[indices],
            alternate_call_sets={name: call_set[indices] for name, call_set in self.alternate_call_sets.items()},
        )

    @property
    def shape(self) -> tuple[int]:
        """The array shape that scikit-learn's validation reads."""
        return (len(self),)

    @property
    def sample_index(self) -> np.ndarray:
        """Each variant's row in `samples`, as int64."""
        return self.variants.sample_index.to_numpy(np.int64)

    @cached_property
    def variant_counts(self) -> np.ndarray:
        """The number of variants per sample."""
        return np.bincount(self.variants.sample_index, minlength=len(self))

    @cached_property
    def segment_counts(self) -> np.ndarray:
        """The number of segments per sample."""
        return np.bincount(self.segments.sample_index, minlength=len(self))

    def filter_variants(self, mask: Any) -> Self:
        """Keep the variants in the boolean `mask`. The spectra are unchanged."""
        return replace(self, variants=self.variants[np.asarray(mask)].reset_index(drop=True))

    def hide_inputs(self, *names: str) -> Self:
        """Remove the inputs `names`: `spectra`, `segments`, or a column of `SAMPLE_COLUMNS` such as `sex` or `age`."""
        empty = {"spectra": csr_array(self.spectra.shape, dtype=np.float32), "segments": self.segments.iloc[:0]}
        samples = self.samples.assign(**{name: SAMPLE_COLUMNS[name] for name in names if name not in empty})
        tables: dict[str, Any] = {name: empty[name] for name in names if name in empty}
        return replace(self, samples=samples, **tables)

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of all content. It is independent of the paths of the input files."""
        call_sets = [(name, call_set.fingerprint) for name, call_set in self.alternate_call_sets.items()]
        digest = hashlib.sha256(repr([call_sets, sorted(self.panels)]).encode())
        files = pd.factorize(self.variants.file)[0]
        for table in (self.samples[list(SAMPLE_COLUMNS)], self.variants.assign(file=files), self.segments):
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        intervals = [self.panels[name].intervals for name in sorted(self.panels)]
        for array in (self.spectra.indptr, self.spectra.indices, self.spectra.data, *intervals):
            digest.update(array.astype(np.float64).tobytes())
        return digest.hexdigest()
