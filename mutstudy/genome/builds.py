"""Tell GRCh37 from GRCh38, for any number of files at once."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mutstudy.errors import InputError
from mutstudy.genome.consequence import NON_CODING, SPLICE_REGION
from mutstudy.genome.gene_map import get_gene_map, pack_loci

BUILDS = ("GRCh37", "GRCh38")
_SPELLINGS = {
    "GRCh37": r"grch37|hg19|(hg|b|hs|ncbi|build|ncbibuild)?37|19$|.*(g1kv37|assembly19)",
    "GRCh38": r"grch38|(hg|b|hs|ncbi|build|ncbibuild)?38|.*assembly38",
}
MAX_VOTES = 20_000  # per file


def parse_build(names: Iterable[str], source: object) -> str | None:
    """Return the one build that `names` spell, or None. Another build is an `InputError` that names `source`."""
    builds = set()
    for name in names:
        text = re.sub("[^a-z0-9]", "", name.lower())
        matches = [build for build, pattern in _SPELLINGS.items() if re.match(pattern, text)]
        if not matches and re.search(r"\d", text):  # text without a digit is a placeholder
            raise InputError(f"{source}: is on build {name[:50]}; only GRCh37 and GRCh38 are read")
        builds.update(matches)
    if len(builds) > 1:
        raise InputError(f"{source}: mixes GRCh37 and GRCh38; split it by build")
    return next(iter(builds), None)


def parse_build_option(build: str | None) -> str | None:
    """Return the build that the user's option `build` spells, or None if it is not given."""
    if build and not (build := parse_build([str(build)], "--build")):
        raise InputError("--build must be GRCh37 or GRCh38")
    return build or None


def get_chromosome_lengths() -> dict[str, np.ndarray]:
    """Return each build's chromosome lengths, by chromosome number."""
    return {"GRCh37": get_gene_map().lengths37, "GRCh38": get_gene_map().lengths38}


def find_build_by_lengths(lengths: dict[int, int]) -> str:
    """Return the build whose chromosomes, by number, have `lengths`."""
    for build, known in get_chromosome_lengths().items():
        if all(known[chrom] == length for chrom, length in lengths.items()):
            return build
    raise InputError("has contig lengths of neither GRCh37 nor GRCh38")


def lift_boundaries(loci38: np.ndarray) -> np.ndarray:
    """Lift the interval boundaries `loci38` to GRCh37, each by the shift of the nearest long collinear block."""
    gene_map = get_gene_map()
    shifts = gene_map.targets - gene_map.starts38
    usable = (gene_map.directions > 0) & (np.abs(shifts) < 10**7) & (gene_map.ends38 - gene_map.starts38 > 20_000)
    starts, ends = gene_map.starts38[usable], gene_map.ends38[usable]
    block = np.searchsorted((ends[:-1] + starts[1:]) // 2, loci38)
    chrom = loci38 >> 32
    return (loci38 + shifts[usable][block]).clip(pack_loci(chrom, 1), pack_loci(chrom, gene_map.lengths37[chrom]))


def resolve_genome_builds(
    calls: pd.DataFrame, stated_builds: Sequence[str | None], build: str | None, paths: Sequence[object]
) -> list[str]:
    """Return the build of each of `paths`: the option `build` or its `stated_builds`, checked against its `calls`.

    Exome and panel calls fall in coding exons on the right build only. Genome calls do not, but on the wrong build
    some lie beyond the ends of their chromosomes. `calls.file` indexes `paths`.
    """
    gene_map, located = get_gene_map(), calls.chrom.to_numpy() > 0
    file, chrom, pos, consequence = (
        calls[name].to_numpy()[located] for name in ("file", "chrom", "pos", "consequence")
    )

    def count_per_file(files: np.ndarray) -> np.ndarray:
        return np.bincount(files, minlength=len(paths))

    is_annotated = (consequence < NON_CODING) & (consequence != SPLICE_REGION)
    has_annotations = count_per_file(file[is_annotated]) > 0
    rows = np.flatnonzero(is_annotated | ~has_annotations[file])
    rows = rows[np.arange(len(rows)) % (count_per_file(file[rows]) // MAX_VOTES + 1)[file[rows]] == 0]
    voters, loci = np.divmod(
        np.unique((file[rows].astype(np.int64) << 37) + pack_loci(chrom[rows], pos[rows])), 1 << 37
    )
    is_coding = [gene_map.find_segment(each, each) >= 0 for each in (loci, gene_map.lift_loci(loci)[0])]
    # These have a row per build and a column per file.
    coding_counts = np.array([count_per_file(voters[mask]) for mask in is_coding])
    votes = coding_counts - count_per_file(voters[is_coding[0] & is_coding[1]])
    beyond = np.array([count_per_file(file[pos > lengths[chrom]]) for lengths in get_chromosome_lengths().values()])
    voter_counts = count_per_file(voters)
    is_evident = (votes > 3 * votes[::-1]) & (votes >= (voter_counts / 4).clip(2, 20))
    is_evident |= (beyond[::-1] >= 3) & (beyond == 0)

    resolved = []
    for index, (path, stated) in enumerate(zip(paths, stated_builds, strict=True)):
        claimed, evident = (
            build or stated,
            BUILDS[is_evident[:, index].argmax()] if is_evident[:, index].any() else None,
        )
        if claimed and evident and claimed != evident:
            raise InputError(
                f"{path}: is said to be on {claimed}, but its calls fall on {evident}; if so, give --build {evident}"
            )
        if build and stated and build != stated and not evident:
            raise InputError(f"{path}: states {stated}, but --build says {build}")
        resolved.append(claimed or evident)
    # A file with too few calls follows the other files, if they agree and its own calls do not object.
    others = set(filter(None, resolved))
    common = others.pop() if len(others) == 1 else None
    for index, path in enumerate(paths):
        row = BUILDS.index(resolved[index] or common or "GRCh37")
        if not resolved[index] and voter_counts[index] and (not common or votes[1 - row, index]):
            raise InputError(f"{path}: states no genome build, and its calls do not settle it; give --build")
        total, inside = voter_counts[index], coding_counts[row, index]
        if has_annotations[index] and total >= 10 and inside < total / 2:
            raise InputError(
                f"{path}: {total - inside:,} of {total:,} calls annotated as coding fall outside coding exons on "
                f"{BUILDS[row]}; check the positions and the genome build"
            )
    return [each or common or "GRCh37" for each in resolved]
