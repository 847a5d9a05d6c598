"""Study files, and the datasets that they describe."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

from mutstudy import InputError, Study
from mutstudy.dataset.simulation import simulate_maf, simulate_segments, write_table
from mutstudy.dataset.spectrum import CHANNELS
from tests.helpers import HEADER, ROWS

COLUMNS = [*HEADER, "t_ref_count", "t_alt_count", "CONTEXT"]
A, B, C = "TCGA-AA-0001", "TCGA-AA-0002", "TCGA-BB-0003"
TERT_PROMOTER = ["5", "1295228", "G", "A", "5'Flank", "30", "10", ""]


def build_rows(sample, alt_reads="10", has_context=False):
    return [[sample, *row[1:], "30", alt_reads, f"AAAAA{row[3]}GGGGG" * has_context] for row in ROWS]


def get_counts(dataset):
    return dict(zip(map(tuple, dataset.samples[["study", "sample"]].to_numpy()), dataset.variant_counts, strict=True))


@pytest.fixture
def open_study(tmp_path):
    """Write files (text, rows of calls or a table) and a study file with the given keys, and open it."""

    def open_study(files, **keys):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, list):
                content = pd.DataFrame(content, columns=COLUMNS).assign(NCBI_Build="GRCh37")
            path.write_text(content) if isinstance(content, str) else write_table(content, path)
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
        return Study(tmp_path / "mine.yaml", cache=tmp_path / "cache")

    return open_study


@pytest.fixture
def open_version_1(open_study):
    def open_version_1(calls, labels=f"sample,type\n{A},X\n{B},Y\n{C},Y\n", files=(), **keys):
        keys = {"call_sets": {"mine": {"files": ["calls*.maf"]}}, "labels": {"file": "labels.csv"}} | keys
        return open_study({"calls.maf": calls, "labels.csv": labels} | dict(files), **keys)

    return open_version_1


def test_every_dropped_call_and_patient_is_counted(open_version_1):
    calls = build_rows(f"{A}-06A") + build_rows(f"{A}-01A")[:3] + build_rows(f"{B}-01A")
    study = open_version_1(calls + build_rows(f"{C}-01A", "4") + build_rows("unlisted"))
    assert get_counts(study.cohort) == {("cohort", A): 3, ("cohort", B): 5}
    assert study.audit.dropped_calls.mine.loc[lambda counts: counts > 0].to_dict() == {
        "kept": 8,
        "too few supporting reads": 5,
        "patient has no label": 5,
        "not the patient's first tumour": 5,
    }
    assert study.audit.dropped_patients.tolist() == [1, 0, 1]


def test_the_read_floor_is_a_setting(open_version_1):
    assert len(open_version_1(build_rows(A) + build_rows(B, "4"), min_alt_reads=0).cohort) == 2


def test_a_confounded_field_is_masked(open_version_1):
    study = open_version_1(build_rows(A, has_context=True) + build_rows(B, ""))
    assert study.audit.masked_fields == ["context", "read counts of SNVs"]
    assert study.dataset.variants.vaf.isna().all()
    assert study.cohort.spectra.nnz == 0
    assert study.audit.call_sets["mine"].spectra.sum() == 5


def test_spectra_come_from_context_on_the_pyrimidine_strand(open_version_1):
    cohort = open_version_1(build_rows(A, has_context=True) + build_rows(B, has_context=True)).cohort
    counts = {CHANNELS[index]: count for index, count in enumerate(cohort.spectra.toarray()[0]) if count}
    assert counts == {"AA[C>T]GG": 3, "CC[C>T]TT": 1, "CC[T>A]TT": 1}


def test_a_matrix_supplies_spectra_unless_it_is_confounded(open_version_1):
    def open_with_matrix(matrix, delimiter="\t"):
        files = {"sbs.txt": matrix.to_csv(sep=delimiter)}
        return open_version_1(build_rows(A) + build_rows(B), files=files, spectrum="sbs.txt")

    matrix = pd.DataFrame({f"{A}-06": 9, f"{A}-01": 1, f"{B}-01": np.arange(1536)}, CHANNELS).sort_index()
    for saved in ((matrix,), (matrix, ";"), (matrix.add_suffix(" ").assign(**{"": None}),)):
        assert_array_equal(open_with_matrix(*saved).cohort.spectra.toarray(), [np.ones(1536), np.arange(1536)])
    study = open_with_matrix(matrix.iloc[:, :2])
    assert (study.audit.masked_fields, study.cohort.spectra.nnz) == (["spectrum"], 0)
    for broken, message in ((matrix[:96], "has 97 lines"), (-matrix, "negative")):
        with pytest.raises(InputError, match=message):
            len(open_with_matrix(broken).cohort)


def test_each_type_comes_from_its_call_set_and_the_other_is_an_alternate(open_version_1):
    call_sets = {"second": {"files": "second.maf", "types": ["Y"]}, "first": {"files": "calls.maf"}}
    second = build_rows(A, has_context=True)[:2] + build_rows(B)[:3]
    study = open_version_1(build_rows(A) + build_rows(B), files={"second.maf": second}, call_sets=call_sets)
    assert study.cohort.samples.call_set.tolist() == ["first", "second"]
    assert study.cohort.variant_counts.tolist() == [5, 3]
    alternates = study.cohort.alternate_call_sets
    assert {name: call_set.variant_counts.tolist() for name, call_set in alternates.items()} == {
        "second": [2, 0],
        "first": [0, 5],
    }
    assert alternates["second"].spectra.sum(1).tolist() == [2, 0]


def test_changed_data_is_read_again(open_version_1):
    assert len(open_version_1(build_rows(A) + build_rows(B)).cohort.variants) == 10
    assert len(open_version_1(build_rows(A) + build_rows(B)[:4]).cohort.variants) == 9


@pytest.mark.parametrize("offset", [None, 0, 400, -30])
def test_a_damaged_dataset_entry_is_recomputed(open_version_1, tmp_path, offset):
    expected = open_version_1(build_rows(A) + build_rows(B)).dataset.fingerprint
    (path,) = (tmp_path / "cache" / "datasets").iterdir()
    content = bytearray(path.read_bytes())
    if offset is None:
        del content[len(content) // 2 :]
    else:
        content[offset] ^= 0xFF
    path.write_bytes(content)
    assert open_version_1(build_rows(A) + build_rows(B)).dataset.fingerprint == expected
    with zipfile.ZipFile(path) as archive:
        assert {archive.read(name)[:2] for name in archive.namelist()} == {b"AR", b"PK", b'["'}  # Arrow, npz, JSON


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lables": {}}, "lables: is not a known key"),
        ({"min_vaf": 5}, "min_vaf: Input should be less than or equal to 1"),
        ({"budget": "huge"}, "budget: Input should be 'quick'"),
        ({"call_sets": {}}, "call_sets: is required"),
        ({"call_sets": {"mine": {"files": ["none.maf"]}}}, "yaml: call_sets.mine.files: no file matches"),
        ({"call_sets": {"mine": {"files": ["*.maf"], "types": ["Z"]}}}, "mine.types: no patient is labelled Z"),
        ({"spectrum": "$NO_SUCH_VARIABLE/a"}, "spectrum: needs the environment variable NO_SUCH_VARIABLE"),
        ({"labels": f"sample,type\n{A},X\n{A},Y\n"}, f"gives {A} two different types"),
        ({"labels": f"sample,type\n{A},lung\n{B},Lung\n"}, "spells one type as lung and Lung"),
        ({"labels": "sample,type\nunlisted,X\n"}, "has none of the listed samples"),
        ({"labels": f"sample,type\n{A},X\n{B},X\n"}, "match the calls of 1 types"),
        ({"labels": "sample,kind\nunlisted,X\n"}, "has no column type"),
        ({"labels": f"sample,type\n{A},X\n{B},label\n"}, "rename the type 'label'"),
        ({"version": 3}, "version: Input should be 2"),
        ({"hyperparameters": {"transformer": {"widht": 8}}}, "transformer has no hyperparameter 'widht'"),
        ({"hyperparameters": {"transfomer": {}}}, "there is no model 'transfomer'"),
    ],
)
def test_an_error_names_its_key(open_version_1, keys, message):
    with pytest.raises(InputError, match=message):
        len(open_version_1(build_rows(A) + build_rows(B), **keys).cohort)


def test_version_1_joins_a_call_sets_files_and_keeps_its_external_samples(open_version_1):
    files = {
        "calls-2.maf": build_rows(A)[2:],
        "x.maf": build_rows("1", "2") + build_rows("2") + build_rows("3"),
        "y.maf": build_rows("1")[:1],
        "external.csv": f"sample,study,type,role,patient\n1,x,X,test,\n2,x,X,tuning,\n3,x,Y,test,{B}\n1,y,Y,test,\n",
    }
    external = {"samples": "external.csv", "files": ["x.maf", "y.maf"]}
    study = open_version_1(build_rows(A)[:2] + build_rows(B), files=files, external=external)
    assert get_counts(study.cohort) == {("cohort", A): 5, ("cohort", B): 5}
    assert get_counts(study.get_external_samples("test")) == {("x", "1"): 5, ("y", "1"): 1}
    assert get_counts(study.get_external_samples("tuning")) == {("x", "2"): 5}
    assert study.audit.external_overlap_count == 1


def test_version_2_aligns_every_input(open_study):
    sheet = (
        "study,sample,patient,type,sex,age,role,panel\n"
        'x,1,p,"Lung, small cell",F,61,,\nx,2,,READ,male,,,\nx,3,,,,,,\n'
        "y,1,,READ,,,,\ny,2,,KIRC,,,Tuning,IMPACT468\ny,3,,KIRC,,,test,exome\n"
    )
    files = {
        "x.maf": [*build_rows("1"), ["1", *TERT_PROMOTER], *build_rows("2")[:3], *build_rows("2", "1")[3:]],
        "y.maf": build_rows("1", "1")[:2] + build_rows("2")[:1],
        "x.seg": "ID\tchrom\tloc.start\tloc.end\tseg.mean\n2\t1\t1000000\t9000000\t0.5\n",
        "genes.txt": "KRAS\nTP53\n",
        "samples.csv": sheet,
    }
    studies = {
        "x": {"files": "x.maf", "segments": "x.seg", "assay": "exome"},
        "y": {"files": "y.maf", "panel": "genes.txt"},
    }
    study = open_study(files, version=2, studies=studies, samples="samples.csv", cohort=["x"])
    dataset, samples = study.dataset, study.dataset.samples
    assert dataset.variant_counts.tolist() == [6, 3, 0, 2, 1, 0]  # the read floor applies to x only
    assert dataset.segment_counts.tolist() == [0, 1, 0, 0, 0, 0]
    assert samples.patient.tolist() == ["p", "x:2", "x:3", "y:1", "y:2", "y:3"]
    assert samples["type"].tolist() == ["Lung, small cell", "READ", "", "READ", "KIRC", "KIRC"]
    assert samples.role.tolist() == ["train"] * 4 + ["tuning", "test"]
    assert samples.assay.tolist() == ["exome"] * 3 + ["panel", "panel", "exome"]
    assert samples.panel.tolist() == ["", "", "", "genes.txt", "IMPACT468", ""]
    assert (samples.sex[:2].tolist(), samples.age[0]) == (["female", "male"], 61)
    assert_allclose(dataset.panels["genes.txt"].gene_coverage.sum(), 2)
    assert get_counts(study.cohort) == {("x", "1"): 5, ("x", "2"): 3}
    assert get_counts(study.training_split.dataset) == {("x", "1"): 6, ("x", "2"): 3, ("y", "1"): 2}
    assert list(study.training_split.dataset.panels) == ["genes.txt"]


@pytest.mark.parametrize(
    ("sheet", "entry", "message"),
    [
        ("sample,type\n1,X\n2,Y\n", {"files": "*.maf"}, "several files have a sample named 1"),
        ("sample,type\n1,X\n2,Y\n7,Y\n", {}, "spells the sample 007 as 7"),
        ("sample,type,role\n1,X,validation\n", {}, "role must be one of train, tuning, test, not 'validation'"),
        ("sample,type,assay\n1,X,RNA\n", {}, "assay must be one of exome, genome, panel"),
        ("sample,type,panel\n1,X,IMPACT999\n2,Y,\n", {}, "IMPACT999: is neither a file nor one of the panels"),
        ("sample,type,study\n1,X,s\n1,Y,t\n", {}, "lists 1 twice"),
        ("sample,type\n1,X\n2,Y\n", {"samples": None}, "studies.x: needs labels, samples"),
        ("sample,type\n1,X\n2,Y\n", {"segmnts": "a"}, "studies.x.segmnts: is not a known key"),
    ],
)
def test_an_ambiguous_entry_is_refused(open_study, sheet, entry, message):
    files = {"a.maf": build_rows("1") + build_rows("2") + build_rows("007"), "b.maf": build_rows("1"), "s.csv": sheet}
    with pytest.raises(InputError, match=message):
        len(open_study(files, studies={"x": {"files": "a.maf", "samples": "s.csv"} | entry}).dataset)


def test_the_patient_column_overrides_the_default_of_labels(open_version_1):
    calls = build_rows("a") + build_rows("b") + build_rows("c")
    study = open_version_1(calls, "sample,patient,type\na,p,X\nb,p,X\nc,NA,Y\n")
    assert study.cohort.samples.patient.tolist() == ["p", "p", "c"]


def test_a_patient_in_two_studies_is_kept_on_one_side(open_study):
    calls, labels = simulate_maf(["COAD", "LUAD"] * 3, seed=0, prefix="S")
    first, second, third = labels["sample"][:3]
    # `test` has half of the first tumour's calls under another name, and new calls of the second patient.
    new_calls = simulate_maf(["COAD", "LUAD"], seed=1, prefix="T")[0]
    test_calls = pd.concat(
        [calls[calls.Tumor_Sample_Barcode == first][::2].assign(Tumor_Sample_Barcode="copy"), new_calls]
    )
    files = {
        "train.maf": calls,
        "train.tsv": labels,
        "test.maf": test_calls,
        "test.csv": f"sample,type,patient\ncopy,COAD,\nT-000001,COAD,\nT-000002,LUAD,{second}\n",
        "again.maf": calls[calls.Tumor_Sample_Barcode == third],
        "again.tsv": labels[2:3],
    }
    studies = {name: {"files": f"{name}.maf", "samples": f"{name}.?sv"} for name in ("train", "again", "test")}
    studies["test"]["role"] = "test"
    study = open_study(files, studies=studies)
    training = study.get_samples("train").samples
    assert training["sample"].tolist() == [*labels["sample"][2:], third]
    assert training.patient.iloc[0] == training.patient.iloc[-1]
    assert len(study.get_samples("test")) == 3
    dropped = study.audit.overlaps.query("not is_kept").set_index("sample").evidence.to_dict()
    assert dropped == {first: "shared variants", second: "identifier"}
    assert study.get_external_samples("test").samples["sample"].tolist() == ["T-000001"]


def test_shared_hotspots_do_not_link_patients(open_study):
    files = {"x.maf": build_rows("1"), "y.maf": build_rows("1"), "s.csv": "study,sample,type\nx,1,X\ny,1,Y\n"}
    study = open_study(files, studies={"x": "x.maf", "y": "y.maf"}, samples="s.csv")
    assert study.dataset.samples.patient.tolist() == ["x:1", "y:1"]


def test_a_cbioportal_directory_opens_as_downloaded(open_study, tmp_path):
    def format_clinical(rows):
        width = rows[0].count("|") + 1
        comments = ["#" + "|".join([word] * width) for word in ("Sample Identifier", "Description", "STRING", "1")]
        return "\n".join(comments + rows).replace("|", "\t") + "\n"

    def format_meta(datatype, name, kind="CLINICAL"):
        return f"genetic_alteration_type: {kind}\ndatatype: {datatype}\ndata_filename: {name}\n"

    samples = ["P1|s1|IDC", "P1|s2|IDC", "P2|s3|CCRCC", "P3|s4|NSCLC", "P4|s5|TGCT", "P5|s6|LUAD"]
    files = {
        "meta_study.txt": "type_of_cancer: mixed\n",
        "meta_mutations.txt": format_meta("MAF", "data_mutations_extended.txt", "MUTATION_EXTENDED"),
        "meta_mutations_uncalled.txt": format_meta("MAF", "data_mutations_uncalled.txt", "MUTATION_UNCALLED"),
        "data_mutations_extended.txt": build_rows("s1") + build_rows("s2")[:2] + build_rows("s3")[:1],
        "data_mutations_uncalled.txt": build_rows("s4"),
        "data_clinical_sample.txt": format_clinical(["PATIENT_ID|SAMPLE_ID|ONCOTREE_CODE", *samples]),
        "data_clinical_patient.txt": format_clinical(["PATIENT_ID|SEX|AGE", "P1|Female|>89", "P2|[Not Available]|NA"]),
        "data_gene_panel_matrix.txt": "SAMPLE_ID\tmutations\ns1\tIMPACT341\ns2\tWXS\ns3\tLAB\ns4\tUNLISTED\n",
        "data_gene_panel_lab.txt": "stable_id: LAB\ngene_list: KRAS\tTP53\tVHL\n",
        "data_cna_hg19.seg": simulate_segments(pd.DataFrame({"sample": ["s3"], "type": "KIRC"}), seed=0),
        "case_lists/cases_sequenced.txt": "stable_id: x_sequenced\ncase_list_ids: s1\ts2\ts3\ts4\ts5\n",
    }
    from_file = open_study({f"portal/{name}": content for name, content in files.items()}, studies={"portal": "portal"})
    dataset = Study(tmp_path / "portal", cache=tmp_path / "cache").dataset
    assert dataset.fingerprint == from_file.dataset.fingerprint
    assert dataset.samples["type"].tolist() == ["BRCA", "BRCA", "KIRC", "", "TSGCT"]
    assert dataset.samples.patient.tolist() == ["P1", "P1", "P2", "P3", "P4"]
    assert dataset.samples.assay.tolist() == ["panel", "exome", "panel", "panel", ""]
    assert dataset.samples.sex.tolist() == ["female", "female", "", "", ""]
    assert_array_equal(dataset.samples.age, [89, 89, np.nan, np.nan, np.nan])
    assert dataset.variant_counts.tolist() == [5, 2, 1, 0, 0]
    assert (dataset.segment_counts > 0).tolist() == [False, False, True, False, False]
    assert [round(dataset.panels[name].gene_coverage.sum()) for name in dataset.samples.panel[2:3]] == [3]


@pytest.mark.parametrize("reproduces_papers", [False, True])
def test_only_the_papers_drop_kirc_and_merge_read(open_study, reproduces_papers):
    calls, labels = simulate_maf(["KIRC", "READ", "COAD", "LAML"] * 8, seed=0)
    keys = {"samples": "s.tsv", "min_patients": 8, "reproduces_papers": reproduces_papers}
    study = open_study({"x.maf": calls, "s.tsv": labels}, studies={"x": "x.maf"}, **keys)
    assert set(labels["type"]) - set(study.cv20.labels) == ({"READ"} if reproduces_papers else set())
    assert set(labels["type"]) - set(study.holdout32.labels) == ({"KIRC"} if reproduces_papers else set())


def test_a_repeated_key_is_refused(write_file):
    with pytest.raises(InputError, match="has the key x twice"):
        Study(write_file("studies:\n  x: a.maf\n  x: b.maf\n", "study.yaml"))


def test_labels_list_patients_who_may_not_be_sequenced(open_study):
    labels = "sample,type\n1,S\u00e9zary\n2,Se\u0301zary\n3,X\n4,X\n"  # one accent is a combining character
    files = {"x.maf": build_rows("1") + build_rows("2") + build_rows("3"), "labels.csv": labels}
    study = open_study(files, studies={"x": {"files": "x.maf", "labels": {"file": "labels.csv"}}})
    assert study.dataset.samples["type"].tolist() == ["S\u00e9zary", "S\u00e9zary", "X"]


def test_external_samples_exclude_only_the_cohorts_patients(open_study):
    calls, labels = simulate_maf(["COAD", "LUAD"] * 2, seed=0, prefix="S")
    names = labels["sample"]
    # S-000001 is also in the cohort. S-000003 is in two external studies.
    copy = calls[calls.Tumor_Sample_Barcode == names[2]].assign(Tumor_Sample_Barcode="copy")
    files = {
        "x.maf": calls,
        "x.tsv": labels[:2],
        "external.maf": pd.concat([calls.replace(names[0], "renamed"), copy]),
        "external.csv": f"study,sample,type\na,renamed,COAD\na,{names[2]},COAD\nb,copy,COAD\n",
    }
    external = {"files": "external.maf", "samples": "external.csv"}
    study = open_study(files, studies={"x": {"files": "x.maf", "samples": "x.tsv"}}, external=external)
    assert study.get_external_samples("test").samples["sample"].tolist() == [names[2], "copy"]
    assert len(study.dataset) == 2
