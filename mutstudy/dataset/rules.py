"""The cohort rules: TCGA barcodes, read floors, and the fields whose presence is confounded with the label."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mutstudy.dataset.dataset import Dataset
from mutstudy.genome.normalization import is_snv

_TCGA_BARCODE = re.compile(r"TCGA-(\w\w)-\w{4}")
# A field is masked if the share of calls that have it differs by more than this between two types.
MAX_PRESENCE_SPREAD = 0.25


def truncate_barcode(sample: str) -> str:
    """Return the patient part of a TCGA barcode, and any other name unchanged."""
    return barcode[0] if (barcode := _TCGA_BARCODE.match(sample)) else sample


def get_source_site(patient: str) -> str | None:
    """Return the tissue source site in a TCGA barcode, or None for any other name."""
    return barcode[1] if (barcode := _TCGA_BARCODE.match(patient)) else None


def has_low_support(calls: pd.DataFrame, *, min_vaf: float, min_alt_reads: int) -> np.ndarray:
    """Return the mask of the SNVs whose known VAF or alternate read count is below its floor."""
    is_low = (calls.vaf < np.float32(min_vaf)) | ((calls.vaf * calls.depth).round() < min_alt_reads)
    return is_low.to_numpy() & is_snv(calls)


def measure_field_presence(dataset: Dataset, labels: np.ndarray) -> pd.DataFrame:
    """Return, by label, the share of a sample's calls that have each optional field, averaged over samples."""
    variants, snv, sample_index = dataset.variants, is_snv(dataset.variants), dataset.sample_index
    has_counts = variants.vaf.notna().to_numpy()
    fields = {
        "context": (snv, (variants.context != "").to_numpy()),
        "read counts of SNVs": (snv, has_counts),
        "read counts of indels": (~snv, has_counts),
        "consequence": (snv, (variants.consequence != "unknown").to_numpy()),
    }
    shares = pd.DataFrame(
        {name: pd.Series(present[rows]).groupby(sample_index[rows]).mean() for name, (rows, present) in fields.items()}
    )
    return shares.groupby(labels[shares.index]).mean()


def find_confounded_fields(presence: pd.DataFrame) -> list[str]:
    """Return the columns of `presence` that differ between labels by more than `MAX_PRESENCE_SPREAD`."""
    return presence.columns[presence.max() - presence.min() > MAX_PRESENCE_SPREAD].tolist()


def mask_fields(variants: pd.DataFrame, fields: list[str], rows: np.ndarray | bool = True) -> pd.DataFrame:
    """Blank `fields`, as `measure_field_presence` names them, in the `rows` of `variants`."""
    snv = is_snv(variants)
    variants = variants.copy(deep=False)
    if "context" in fields:
        variants.loc[snv & rows, "context"] = ""
    if "read counts of SNVs" in fields:
        variants.loc[snv & rows, ["vaf", "depth"]] = np.nan
    if "read counts of indels" in fields:
        variants.loc[~snv & rows, ["vaf", "depth"]] = np.nan
    if "consequence" in fields:
        variants.loc[snv & rows & ~variants.consequence.isin(["splice", "promoter"]), "consequence"] = "unknown"
    return variants


def mask_confounded_fields(dataset: Dataset, labels: np.ndarray) -> Dataset:
    """Blank the fields of `dataset` whose presence is confounded with `labels`."""
    fields = find_confounded_fields(measure_field_presence(dataset, labels))
    masked = replace(dataset, variants=mask_fields(dataset.variants, fields))
    return masked.hide_inputs("spectra") if "context" in fields else masked
