"""Find the files of calls in a directory, and the files that belong to one tumour."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from io import BytesIO
from itertools import islice
from os import PathLike
from pathlib import Path

from mutstudy.errors import InputError
from mutstudy.io.maf import REQUIRED, SPELLINGS
from mutstudy.io.stream import STDIN, File, open_input, read_blocks
from mutstudy.io.table import MAX_HEADER_LINES, find_layout

_SUFFIX = re.compile(r"(?i)\.(maf|vcf|bcf|tsv|txt|csv|xlsx|seg|cns)(\.(gz|bgz|bz2|xz))?$")
# Germline, structural and unfiltered calls, as nf-core/sarek, Manta, DRAGEN, GATK and cBioPortal name them.
_OTHER_CALLS = re.compile(
    r"(?i)^[.~]|\.(manta|tiddit|cnvcall|(sentieon_)?haplotype(calle)?r|dnascope|deepvariant|strelka\.(variants|genome))[._]"
    r"|\.(g|sv|cnv)\.vcf|(somatic|diploid|candidate|tumor)SV\.|candidateSmallIndels|_uncalled\.|\.(seg|cns)(\.\w+)?$"
)
_SAREK_CALLERS = (
    "mutect2.filtered",
    "strelka.somatic",
    "tnscope",
    "muse",
    "lofreq",
    "mutect2",
    "freebayes",
    "bcftools",
)
_SAREK_NAME = re.compile(rf"(.+?)\.({'|'.join(_SAREK_CALLERS)})[._]")
_VARIANT_CLASS = re.compile(r"(?i)[._-]?(?<![a-z])(snv_mnv|snvs?|snps?|indels?|caveman|pindel)(?![a-z])")
_GENERIC_NAME = re.compile(r"(?i)(somatic|passed|all|results|variants|strelka2?|[._-])*")


def list_paths(paths: File | Iterable[File]) -> list[Path]:
    """Return `paths`, one path or several, as a list."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def get_stem(path: Path) -> str:
    """Return the name of `path` without its format and compression suffixes."""
    return "stdin" if str(path) == STDIN else _SUFFIX.sub("", path.name)


def _holds_calls(path: Path, headers: set[bytes]) -> bool:
    """Return whether `path` is named as calls or lacks at most one required column. `headers` caches such lines."""
    if re.search(r"(?i)\.(maf|vcf|bcf)(\.\w+)?$", path.name) and not re.search(r"(?i)\.(tsv|txt|csv)$", path.name):
        return True
    with open_input(path) as stream:
        for line in islice(BytesIO(next(read_blocks(stream))), MAX_HEADER_LINES):
            if line not in headers:
                columns = find_layout(line, SPELLINGS).columns if re.search(rb"(?i)ref|alt|allele", line) else ()
                if sum(name in REQUIRED for name, _ in columns) < len(REQUIRED) - 1:
                    continue
                headers.add(line)
            return True
    return False


def _select_call_files(files: Iterable[Path]) -> list[Path]:
    """Keep the `files` that hold somatic small variants, and only one call set where a tumour has several."""
    headers: set[bytes] = set()
    files = [
        f for f in files if _SUFFIX.search(f.name) and not _OTHER_CALLS.search(f.name) and _holds_calls(f, headers)
    ]
    if any(file.name.startswith("data_mutations.") for file in files):  # cBioPortal keeps other annotations beside it
        files = [file for file in files if not file.name.startswith("data_mutations_")]
    stems = {file: re.sub(r"[._-](unfiltered|raw)$", "", _SUFFIX.sub("", str(file))) for file in files}
    filtered = {match[1] for stem in stems.values() if (match := re.fullmatch(r"(.*?)[._-](hard-)?filtered", stem))}
    files = [file for file in files if stems[file] not in filtered]
    # nf-core/sarek: the first caller of _SAREK_CALLERS, and its most annotated file.
    ranks, best = {}, defaultdict(list)
    for file in files:
        if (match := _SAREK_NAME.match(file.name)) and ("_vs_" in match[1] or match[1] == file.parent.name):
            rank = _SAREK_CALLERS.index(match[2]), "VEP" not in file.name, "snpEff" not in file.name
            ranks[file] = match[1], rank
            best[match[1]].append(rank)
    normals = {name.partition("_vs_")[2] for name in best}
    superseded = {file for file, (name, rank) in ranks.items() if rank > min(best[name]) or name in normals}
    return [file for file in files if file not in superseded]


def _search_directory(directory: Path) -> list[Path]:
    """Return the call files in `directory` or, if it has none, in its subdirectories."""
    if files := _select_call_files(sorted(file for file in directory.iterdir() if not file.is_dir())):
        return files
    for parent, subdirectories, names in directory.walk():
        # Nextflow's work directory holds a copy of every result.
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".") and name != "work"]
        files += [parent / name for name in names if not (parent / name).is_dir()]
    if files := _select_call_files(sorted(files)):
        return files
    raise InputError(f"{directory}: holds no .maf, .vcf, .bcf, .tsv, .txt, .csv or .xlsx file of somatic calls")


def find_call_files(paths: File | Iterable[File]) -> list[Path]:
    """List the files of calls that `paths` stand for.

    Parameters
    ----------
    paths
        Files, directories, or `-` for standard input.

    Returns
    -------
    Each file once, in the order given. A directory gives its files of somatic calls, sorted.
    """
    files: dict[object, Path] = {}
    try:
        for path in list_paths(paths):
            for file in _search_directory(path) if path.is_dir() else [path]:
                status = file.stat() if file.exists() else None
                files.setdefault((status.st_dev, status.st_ino) if status and status.st_ino else file, file)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return list(files.values())


def name_file_groups(files: list[Path]) -> list[str]:
    """Return a name per file: equal for the SNV and indel files of one tumour, and otherwise unique."""
    paths = [_SUFFIX.sub("", str(file)) for file in files]
    keys = [_VARIANT_CLASS.sub("", path) for path in paths]
    classes = defaultdict(list)
    for key, path in zip(keys, paths, strict=True):
        classes[key].append(path)
    groups = [key if len(set(classes[key])) > 1 else file for key, file in zip(keys, files, strict=True)]
    names: dict[str | Path, str] = {}
    for group in dict.fromkeys(groups):
        if isinstance(group, Path):
            names[group] = get_stem(group)
        else:  # Strelka2 writes TUMOUR/results/variants/somatic.snvs.vcf.gz
            parts = [part for part in Path(group).absolute().parts[1:] if not _GENERIC_NAME.fullmatch(part)]
            names[group] = re.sub(r"\.strelka\.somatic.*|[._-]somatic$", "", parts[-1] if parts else group).strip("._-")
    uses = Counter(names.values())
    return [names[group] if uses[names[group]] == 1 else str(group) for group in groups]
