"""Everything that differs between variant callers, in one table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from mutstudy.genome.normalization import GERMLINE, NOT_CARRIED, NOT_SOMATIC

# The sample's FORMAT values, INFO, REF, ALT and ALT's number give the reference and alternate read counts.
type ReadCounter = Callable[[dict[str, str], dict[str, str], str, str, int], tuple[int, int]]


@dataclass(frozen=True)
class Caller:
    """A caller's conventions. The last three apply to every file, since merging and conversion lose the header."""

    name: str
    signature: str = "(?!)"  # regex on a header line, after the ##
    is_germline: bool = False
    tumour_pattern: str = "(?!)"  # regex on a header line that captures the name of the tumour's column
    normal_pattern: str = "(?!)"
    tumour_is_last: bool = False  # of two columns
    min_uncalled_vaf: float = 0.0  # a genotype without the allele is overruled by a VAF above this
    passing_filters: tuple[str, ...] = ()
    statuses: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # key: lower-case value: drop reason
    read_counters: Mapping[str, ReadCounter] = field(default_factory=dict)  # by the FORMAT key that selects each


def _get_count(values: str, index: int = 0) -> int:
    return int(values.split(",")[index])


def _sum_counts(values: str, start: int) -> int:
    return _get_count(values, start) + _get_count(values, start + 1)


def _count_pindel_reads(sample: dict[str, str], *_: object) -> tuple[int, int]:
    alt_count = int(sample["PU"]) + int(sample["NU"])
    return max(int(sample["PR"]) + int(sample["NR"]) - alt_count, 0), alt_count


def _count_local_reads(sample: dict[str, str], _: object, ref: str, alt: str, allele: int) -> tuple[int, int]:
    counts = dict(zip(["0", *sample["LAA"].split(",")], sample["LAD"].split(","), strict=False))
    return int(counts["0"]), int(counts.get(str(allele), 0))


def _count_allele_reads(ref_key: str, alt_key: str, first: int) -> ReadCounter:
    """Return a counter for fields whose first alternate allele is at index `first` of `alt_key`."""
    return lambda s, _, ref, alt, allele: (_get_count(s[ref_key]), _get_count(s[alt_key], allele - 1 + first))


_SS = {"0": NOT_SOMATIC, "1": GERMLINE, "3": NOT_SOMATIC, "4": NOT_SOMATIC, "5": NOT_SOMATIC}
# Read counters are tried in this order.
CALLERS = (
    Caller(
        "VCF 4.5",
        tumour_pattern=r"PEDIGREE=<(?=.*Original=).*?\b(?:Derived|ID)=([^,>]+)",
        normal_pattern=r"PEDIGREE=<.*Original=([^,>]+)",
        read_counters={"AD": _count_allele_reads("AD", "AD", 1), "LAD": _count_local_reads},
    ),
    Caller(
        "Mutect2",
        r"tumor_sample=|source=.*(?i:mutect)",
        tumour_pattern="tumor_sample=(.+)",
        normal_pattern="normal_sample=(.+)",
    ),
    Caller(
        "Strelka2",
        "content=strelka somatic",
        read_counters={  # the first of two tiers
            "TIR": lambda s, *_: (_get_count(s["TAR"]), _get_count(s["TIR"])),
            "AU": lambda s, _, ref, alt, allele: (_get_count(s[f"{ref}U"]), _get_count(s[f"{alt}U"])),
        },
    ),
    Caller(
        "VarScan2", "INFO=<ID=SOMATIC,", statuses={"SS": _SS}, read_counters={"RD": _count_allele_reads("RD", "AD", 0)}
    ),
    Caller("MuSE", "MuSE_version", passing_filters=("tier1", "tier2", "tier3", "tier4")),
    Caller(
        "VarDict",
        r"INFO=<ID=STATUS,.*(?i:somatic)",
        statuses={
            "STATUS": {"germline": GERMLINE, "afdiff": GERMLINE, "deletion": NOT_SOMATIC}
            | {"strongloh": NOT_SOMATIC, "likelyloh": NOT_SOMATIC}
        },
    ),
    Caller(
        "SomaticSniper",
        "FORMAT=<ID=SSC,",
        statuses={"SS": _SS},
        read_counters={
            "BCOUNT": lambda s, _, ref, alt, allele: (
                _get_count(s["BCOUNT"], "ACGT".index(ref)),
                _get_count(s["BCOUNT"], "ACGT".index(alt)),
            ),
            "DP4": lambda s, *_: (_sum_counts(s["DP4"], 0), _sum_counts(s["DP4"], 2)),
        },
    ),
    Caller(
        "DRAGEN",
        "DRAGENCommandLine=.*(?i:-tumor)",
        tumour_pattern=r"DRAGENCommandLine=.*--(?:RGSM-tumor|tumor-fastq-list-sample-id)[ =]+([^\s\">]+)",
        tumour_is_last=True,
        statuses={"GermlineStatus": {"germline_db": GERMLINE, "germline_proxi": GERMLINE}},
    ),
    Caller("bcbio", tumour_pattern="SAMPLE=<ID=([^,>]+),Genomes=Tumor"),
    Caller("SAGE", "(?i:sageVersion)", tumour_is_last=True),
    Caller(
        "CaVEMan",
        "(?i:cavemanVersion)",
        read_counters={
            "FAZ": lambda s, _, ref, alt, allele: (
                int(s[f"F{ref}Z"]) + int(s[f"R{ref}Z"]),
                int(s[f"F{alt}Z"]) + int(s[f"R{alt}Z"]),
            )
        },
    ),
    Caller("Pindel", "source.*(?i:pindel)", read_counters={"PU": _count_pindel_reads}),
    Caller("DeepSomatic", "FILTER=<ID=GERMLINE,|DeepSomatic"),
    Caller(
        "Ion Torrent",
        "source=.*Torrent|FORMAT=<ID=FAO,",
        min_uncalled_vaf=0.05,  # every hotspot is listed, with the reads of sequencing errors
        read_counters={"FAO": _count_allele_reads("FRO", "FAO", 0), "AO": _count_allele_reads("RO", "AO", 0)},
    ),
    Caller(
        "PCAWG consensus",
        read_counters={"": lambda _, info, *rest: (int(info["t_ref_count"]), int(info["t_alt_count"]))},
    ),
    # MC3 flags whole tumours that were amplified before sequencing, so PASS alone would lose them.
    Caller("TCGA MC3", passing_filters=("wga", "native_wga_mix")),
    Caller("HaplotypeCaller", r"(GATKCommandLine\S*ID=|source=)(HaplotypeCaller|GenotypeGVCFs)", is_germline=True),
    Caller("DeepVariant", "(source=)?DeepVariant", is_germline=True),
    Caller("Strelka2's germline workflow", "content=strelka germline", is_germline=True),
)
VCF_STATUSES = {key: values for caller in CALLERS for key, values in caller.statuses.items()}
# Mutation_Status of MAF and cBioPortal, and the callers' values in tables, in lower case without punctuation.
TABLE_STATUSES = (
    dict.fromkeys(("germline", "germlinedb", "germlineproxi", "afdiff"), GERMLINE)
    | dict.fromkeys(("loh", "strongloh", "likelyloh", "wildtype", "reference"), NOT_SOMATIC)
    | {"uncalled": NOT_CARRIED}
)
_PASSING_FILTERS = {"", ".", "-", "pass", "na", "__unknown__"}.union(*(caller.passing_filters for caller in CALLERS))


@lru_cache(4096)
def passes_filter(flags: str) -> bool:
    """Return whether every flag in the FILTER value `flags` lets a call through."""
    return _PASSING_FILTERS.issuperset(re.split(r"\s*[;,]\s*", flags.strip().lower()))


@lru_cache(256)
def select_read_counters(format_keys: str) -> list[ReadCounter]:
    """Return the counters that apply to the FORMAT column `format_keys`, in the order to try them."""
    keys = {"", *format_keys.split(":")}
    return [counter for caller in CALLERS for key, counter in caller.read_counters.items() if key in keys]
