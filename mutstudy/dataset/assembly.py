"""Assemble a study's datasets from its files."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mutstudy.dataset import rules
from mutstudy.dataset.cbioportal import find_data_files, find_portal_directory
from mutstudy.dataset.dataset import Dataset
from mutstudy.dataset.patients import find_shared_variants, has_highest_role, link_patients
from mutstudy.dataset.samples import build_sample_table, check_labels, match_samples
from mutstudy.dataset.spectrum import count_spectra, read_spectra
from mutstudy.dataset.study_file import CallSet, Source, StudyFile
from mutstudy.dataset.taxonomy import get_taxonomy
from mutstudy.errors import InputError
from mutstudy.genome.normalization import (
    COMMON_GERMLINE,
    DROPPED,
    KEPT,
    LATER_TUMOUR,
    LOW_SUPPORT,
    UNLABELLED,
    mark_dropped,
)
from mutstudy.io.calls import concatenate_calls, find_call_files, read_calls
from mutstudy.io.sample_sheet import read_sample_sheet
from mutstudy.io.seg import read_segments


@dataclass(frozen=True)
class Audit:
    """An account of what assembly left out or changed."""

    labels: pd.Series  # the type, as written, of each labelled sample of the cohort's entries
    call_sets: dict[str, Dataset]  # each call set of the cohort on its own, with no field masked
    dropped_calls: pd.DataFrame  # reason by call set of the cohort, for the samples that the cohort takes from it
    dropped_calls_by_study: pd.DataFrame  # reason by entry of `studies`
    dropped_patients: pd.Series  # by reason, in the cohort's entries
    field_presence: pd.DataFrame  # see `rules.measure_field_presence`
    masked_fields: list[str]
    overlaps: pd.DataFrame  # the samples of patients in several studies or roles, with `evidence` and `is_kept`
    external_overlap_count: int  # external samples left out because their patient is in the cohort or is `test`


@dataclass(frozen=True)
class Assembly:
    """A study's data. `Study` describes each field."""

    dataset: Dataset
    cohort: Dataset
    external: Dataset
    audit: Audit


def _expand_source(name: str, source: Source) -> tuple[dict[str, CallSet], list[Path]]:
    """Return an entry's call sets and segment files."""
    files, segments = source.files, source.segments
    if portal := find_portal_directory(source):
        files, segments = find_data_files(portal, "MAF"), segments or find_data_files(portal, "SEG")
        if not files:
            raise InputError(f"{portal}: has no data_mutations.txt")
    single = CallSet.model_construct(files=files, build=source.build, genome=source.genome, join=source.join)
    return source.call_sets or {name: single}, segments


def list_input_files(file: StudyFile) -> list[tuple[str, Path]]:
    """Return every file that `assemble_study` reads, with the name of its call set or entry."""
    paths = [("samples", file.samples), ("panel_genes", file.panel_genes)]
    for name, source in [*file.studies.items(), *([("external", file.external)] if file.external else [])]:
        call_sets, segments = _expand_source(name, source)
        for call_set_name, call_set in call_sets.items():
            paths += [(call_set_name, path) for path in (*find_call_files(call_set.files), call_set.genome)]
        paths += [(name, path) for path in (source.samples, getattr(source.labels, "file", None), source.spectrum)]
        paths += [(name, path) for path in segments]
        if portal := find_portal_directory(source):
            for pattern in ("meta_*.txt", "data_*clinical*.txt", "data_gene_*.txt", "case_lists/cases_sequenced.txt"):
                paths += [(name, path) for path in sorted(portal.glob(pattern))]
    return [(name, path) for name, path in paths if path]


class _Collector:
    """Reads entries, and accumulates their tables. A table's `sample` is a number that is unique over all entries."""

    def __init__(self, file: StudyFile) -> None:
        self.file = file
        self.samples: list[pd.DataFrame] = []
        self.calls: list[pd.DataFrame] = []
        self.alternate_calls: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.cohort_calls: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.segments: list[pd.DataFrame] = []
        self.spectra: list[pd.DataFrame] = []
        self.dropped_calls: list[pd.DataFrame] = []
        self.unlabelled_names: set[tuple[str, str]] = set()

    def add_source(self, name: str, source: Source, shared_sheet: pd.DataFrame, *, is_cohort: bool) -> None:
        samples = build_sample_table(name, source, shared_sheet, find_portal_directory(source))
        samples.index += sum(map(len, self.samples))
        samples["in_cohort"] = is_cohort & (samples.role == "train") & (samples["type"] != "")
        # A listed sample with no row has no call or, with `call_sets` or `labels`, was not sequenced.
        samples["call_set"] = "" if source.call_sets or source.labels else name
        call_sets, segment_files = _expand_source(name, source)
        for call_set_name, call_set in call_sets.items():
            call_set = call_set.model_copy(update={"build": call_set.build or source.build})
            self._add_call_set(name, call_set_name, call_set, samples, is_cohort=is_cohort)
        if segment_files:
            builds = {build for calls in self.calls[-len(call_sets) :] for build in calls.input_build.unique()}
            segments = read_segments(segment_files, build=source.build or (builds.pop() if len(builds) == 1 else None))
            names = segments["sample"].astype("category")
            names = names[~names.str.match(r"TCGA-\w\w-\w{4}-1")].cat.remove_unused_categories()  # normal tissue
            numbers = self._get_numbers(names.cat.categories, samples, segment_files[0])[names.cat.codes]
            self.segments.append(segments.loc[names.index].assign(sample=numbers))
        if source.spectrum:
            spectra = read_spectra(source.spectrum)
            self.spectra.append(spectra.set_axis(self._get_numbers(spectra.index, samples, source.spectrum)))
        self.samples.append(samples)

    @staticmethod
    def _get_numbers(names: pd.Index, samples: pd.DataFrame, path: Path) -> np.ndarray:
        rows, is_later = match_samples(names, samples)
        if (rows < 0).all():
            raise InputError(f"{path}: has none of the study's samples")
        return np.where((rows < 0) | is_later, -1, samples.index[rows])

    def _add_call_set(
        self, study: str, name: str, call_set: CallSet, samples: pd.DataFrame, *, is_cohort: bool
    ) -> None:
        types = samples["type"]
        if unknown := set(call_set.types or ()) - set(types):
            raise InputError(f"call_sets.{name}.types: no patient is labelled {min(unknown)}")
        calls = read_calls(call_set.files, build=call_set.build, genome=call_set.genome, join=call_set.join)
        names, codes = calls["sample"].cat.categories, calls["sample"].cat.codes.to_numpy()
        rows, is_later = match_samples(names, samples)
        if (rows < 0).all():
            raise InputError(f"{call_set.files[0]}: has none of the listed samples; its first sample is {names[0]}")
        is_free = samples.call_set == ""
        is_eligible = types.isin(call_set.types) if call_set.types else ~types.isin(types[~is_free])
        samples.loc[is_eligible & is_free & np.isin(np.arange(len(samples)), rows), "call_set"] = name

        is_listed, in_cohort = (rows >= 0)[codes], samples.in_cohort.to_numpy()[rows][codes]
        is_alternate = is_listed & (samples.call_set != name).to_numpy()[rows][codes]
        reasons = calls.dropped.cat.codes.to_numpy(copy=True)
        if self.file.reproduces_papers:  # the papers keep what TCGA's callers judged somatic against a matched normal
            reasons[(reasons == COMMON_GERMLINE) & in_cohort] = KEPT
        reasons[is_later[codes]] = LATER_TUMOUR
        reasons[~is_listed] = UNLABELLED
        is_low = rules.has_low_support(calls, min_vaf=self.file.min_vaf, min_alt_reads=self.file.min_alt_reads)
        mark_dropped(reasons, is_low & in_cohort, LOW_SUPPORT)
        numbers = pd.Categorical.from_codes(rows[codes], samples.index.astype("str"))
        calls = calls.assign(sample=numbers, dropped=pd.Categorical.from_codes(reasons, dtype=DROPPED))

        is_kept, is_cohort = reasons == KEPT, is_cohort and samples.in_cohort.any()
        counts = calls.dropped[~is_alternate].value_counts(sort=False).rename_axis("reason").reset_index()
        self.dropped_calls.append(counts.assign(study=study, call_set=name if is_cohort else None))
        self.calls.append(calls[is_kept & ~is_alternate])
        if (is_kept & is_alternate).any():
            self.alternate_calls[name].append(calls[is_kept & is_alternate])
        if is_cohort:
            self.cohort_calls[name].append(calls[is_kept & in_cohort])
            self.unlabelled_names |= {(study, rules.truncate_barcode(name)) for name in names[rows < 0]}

    def build_dataset(self, calls: list[pd.DataFrame], *, with_segments: bool = False) -> Dataset:
        """Align `calls` to all samples."""
        samples = pd.concat(self.samples)
        if (is_repeat := samples.duplicated(["study", "sample"])).any():
            raise InputError("study {0.study} lists {0.sample} twice".format(next(samples[is_repeat].itertuples())))
        # A sample with no identifier is its own patient, unless another sample's identifier is its name.
        names = samples["sample"].where(
            samples["sample"].isin(samples.patient), samples.study + ":" + samples["sample"]
        )
        samples = samples.assign(
            patient=samples.patient.mask(samples.patient == "", names), source_type=samples["type"]
        )
        if self.file.reproduces_papers:
            samples["type"] = samples["type"].replace("READ", get_taxonomy().resolve_label("READ"))
        segments = pd.concat(self.segments).astype({"sample": "str"}) if self.segments and with_segments else None
        numbered = samples.assign(sample=samples.index.astype("str"))
        return replace(Dataset.from_calls(concatenate_calls(calls), numbered, segments=segments), samples=samples)


def _select_coding_samples(dataset: Dataset, mask: pd.Series | bool = True) -> Dataset:
    """Remove promoter calls, which the papers did not use, and keep the samples in `mask` that still have a call."""
    coding = dataset.filter_variants(dataset.variants.consequence != "promoter")
    return coding[np.asarray((coding.variant_counts > 0) & mask)]


def _build_masked_dataset(collector: _Collector) -> tuple[Dataset, pd.DataFrame, list[str]]:
    """Build the dataset of all samples. Return it with the cohort's field presence and confounded fields."""
    dataset = collector.build_dataset(collector.calls, with_segments=True)
    samples, cohort = dataset.samples, _select_coding_samples(dataset, dataset.samples.in_cohort)
    presence = rules.measure_field_presence(cohort, cohort.samples.source_type.to_numpy())
    masked_fields, in_cohort = rules.find_confounded_fields(presence), samples.in_cohort.to_numpy()

    def mask_cohort(call_set: Dataset) -> Dataset:
        variants = rules.mask_fields(call_set.variants, masked_fields, in_cohort[call_set.sample_index])
        return replace(call_set, variants=variants)

    # An alternate call set keeps the spectra of its own context.
    alternates = {
        name: mask_cohort(collector.build_dataset(calls)) for name, calls in collector.alternate_calls.items()
    }
    dataset = mask_cohort(dataset)
    spectra = count_spectra(dataset.variants, len(dataset))
    # A matrix serves an entry whose calls give no spectrum, unless having a row in it is confounded with the label.
    for matrix in (matrix[matrix.index >= 0] for matrix in collector.spectra):
        if not spectra[matrix.index.to_numpy()].nnz:
            entries = np.ones(len(matrix), np.float32), (matrix.index, np.arange(len(matrix)))
            spectra = spectra + csr_array(entries, (len(dataset), len(matrix))) @ csr_array(matrix.to_numpy())
    has_spectrum = pd.DataFrame({"spectrum": spectra.sum(1) > 0})[in_cohort & (dataset.variant_counts > 0)]
    if collector.spectra and rules.find_confounded_fields(has_spectrum.groupby(samples.source_type).mean()):
        spectra, masked_fields = csr_array(spectra * ~in_cohort[:, None]), [*masked_fields, "spectrum"]
        spectra.eliminate_zeros()
    spectra.sort_indices()
    return replace(dataset, spectra=spectra, alternate_call_sets=alternates), presence, masked_fields


def _link_dataset(dataset: Dataset) -> tuple[Dataset, pd.DataFrame]:
    """Give each patient one identifier. Return the dataset, and the samples of patients in several studies or roles."""
    samples = dataset.samples.assign(patient=link_patients(dataset.samples.patient, find_shared_variants(dataset)))
    counts = dataset.samples[["study", "role", "patient"]].groupby(samples.patient).transform("nunique")
    overlaps = samples[["patient", "study", "sample", "type", "role"]].assign(
        evidence=np.where(counts.patient > 1, "shared variants", "identifier"), is_kept=has_highest_role(samples)
    )
    return replace(dataset, samples=samples), overlaps[(counts.study > 1) | (counts.role > 1)].sort_values("patient")


def _assemble_external(file: StudyFile, dataset: Dataset, cohort: Dataset) -> tuple[Dataset, int]:
    """Return the papers' external samples, less the patients of `cohort`, and the number left out."""
    if file.external:
        collector = _Collector(file)
        collector.add_source("external", file.external, pd.DataFrame(), is_cohort=False)
        dataset = collector.build_dataset(collector.calls)
        dataset = _link_dataset(dataset[np.asarray(dataset.samples.role != "train")])[0]
    external = dataset[np.asarray((dataset.samples.role != "train") & (dataset.samples["type"] != ""))]
    external = external.filter_variants(external.variants.consequence != "promoter")
    is_known = external.samples.patient.isin(cohort.samples.patient).to_numpy()
    if file.external:
        pairs = find_shared_variants(cohort, external)
        pairs = pairs[pairs["first"] < len(cohort)]
        is_known = is_known | np.isin(np.arange(len(external)), pairs["second"] - len(cohort))
    is_kept = ~is_known & has_highest_role(external.samples)
    external = replace(external, alternate_call_sets={}).hide_inputs("segments", "sex", "age")
    return external[is_kept], int((~is_kept).sum())


def assemble_study(file: StudyFile) -> Assembly:
    """Read the files of a study, and apply the cohort rules. The datasets' `panels` are left empty."""
    sheet = read_sample_sheet(file.samples) if file.samples else pd.DataFrame({"study": []})
    if len(file.studies) > 1 and (sheet.study == "").any():
        raise InputError(f"{file.samples}: needs a study in every row, since there are several studies")
    collector = _Collector(file)
    for name, source in file.studies.items():
        is_cohort = file.cohort is None or name in file.cohort
        collector.add_source(name, source, sheet[sheet.study.isin([name, ""])], is_cohort=is_cohort)
    dataset, presence, masked_fields = _build_masked_dataset(collector)
    samples = dataset.samples
    check_labels(samples.source_type)
    is_sequenced = samples.call_set != ""
    dataset, overlaps = _link_dataset(dataset[is_sequenced.to_numpy()])
    cohort = _select_coding_samples(dataset, dataset.samples.in_cohort)
    if (type_count := cohort.samples.source_type.nunique()) < 2:
        raise InputError(f"the labels of the cohort match the calls of {type_count} types; 2 are needed")
    external, external_overlap_count = _assemble_external(file, dataset, cohort)

    dropped = pd.concat(collector.dropped_calls)
    dropped_patients = {
        "has calls but no label": len(collector.unlabelled_names),
        "has a label but is not in its type's call set": (samples.in_cohort & ~is_sequenced).sum(),
        "has no usable call": (samples.in_cohort & is_sequenced).sum() - len(cohort),
    }
    audit = Audit(
        samples[samples.in_cohort].set_index("sample").source_type.rename("type"),
        {
            name: _select_coding_samples(collector.build_dataset(calls))
            for name, calls in collector.cohort_calls.items()
        },
        dropped.groupby(["reason", "call_set"], sort=False)["count"].sum().unstack(sort=False),
        dropped.groupby(["reason", "study"], sort=False)["count"].sum().unstack(sort=False),
        pd.Series(dropped_patients, name="patients"),
        presence,
        masked_fields,
        overlaps.reset_index(drop=True),
        external_overlap_count,
    )
    return Assembly(dataset[has_highest_role(dataset.samples)], cohort, external, audit)
