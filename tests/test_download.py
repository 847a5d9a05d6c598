"""The `mc3` study, against servers on loopback that hold simulated files in the real layouts."""

import gzip
import hashlib
import io
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pandas as pd
import pytest
import yaml

from mutstudy import InputError, Study
from mutstudy.dataset import download
from mutstudy.dataset.simulation import simulate_maf
from mutstudy.dataset.study_file import load_study_file
from tests.helpers import ROWS

ICGC_HEADER = (
    "icgc_mutation_id icgc_donor_id project_code icgc_sample_id submitted_sample_id chromosome chromosome_start "
    "assembly_version reference_genome_allele mutated_to_allele consequence_type"
)
BUCKET_PATH = f"/{download.BUCKET}"
PAGE_SIZE = 2


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files` with ranges, and S3's paged listing. Each request consumes one of its path's faults."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        path = unquote(url.path)
        fault = server.faults[path].pop(0) if server.faults[path] else None
        offset = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        server.offsets[path].append(offset)
        content = self.list_keys(parse_qs(url.query)) if path == BUCKET_PATH else server.files.get(path)
        if isinstance(fault, int) or content is None or offset >= len(content):
            return self.send_error(fault if isinstance(fault, int) else 404 if content is None else 416)
        offset *= fault != "ignore range"
        body = content[offset:]
        self.send_response(206 if offset else 200)
        if fault != "truncate without length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        body = body[:-9] + b"corrupted" if fault == "corrupt" else body
        self.wfile.write(body[: len(body) // 2] if str(fault).startswith("truncate") else body)

    def list_keys(self, query):
        keys = [path.removeprefix(f"{BUCKET_PATH}/") for path in self.server.files]
        keys = [key for key in keys if key.startswith(query["prefix"][0])]
        end = int(query.get("continuation-token", [0])[0]) + PAGE_SIZE
        page = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys[end - PAGE_SIZE : end])
        if end < len(keys):
            page += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{end}</NextContinuationToken>"
        return f"<ListBucketResult>{page}</ListBucketResult>".encode()

    def log_message(self, *arguments):
        pass


def compress_lines(lines):
    return gzip.compress("".join("\t".join(line.split()) + "\n" for line in lines).encode())


@pytest.fixture(scope="module")
def files():
    calls, labels = simulate_maf(["BRCA", "SKCM"] * 6, seed=0)
    patients = {sample: f"TCGA-ZZ-{index:04}" for index, sample in enumerate(labels["sample"])}
    calls["Tumor_Sample_Barcode"] = calls.Tumor_Sample_Barcode.map(patients) + "-01A-11D-0000-08"
    calls = calls.reindex(columns=["Hugo_Symbol", *calls, *(f"Unused{i}" for i in range(100))], fill_value=".")
    sheet = pd.DataFrame({"bcr_patient_barcode": patients.values(), "type": labels.type, "gender": "[Not Available]"})
    sheet.to_excel(workbook := io.BytesIO())
    files = {"/calls": gzip.compress(calls.to_csv(sep="\t", index=False).encode(), 1), "/labels": workbook.getvalue()}
    release = f"{BUCKET_PATH}/{download.RELEASE}"
    files[f"{release}/headers/ssm_open.tsv.gz"] = compress_lines([ICGC_HEADER])
    files |= {f"{release}/data/BRCA-US/DO0/donor/part-{index}.gz": b"" for index in range(PAGE_SIZE)}  # no mutations
    for index, names in enumerate(["DO1 BRCA-US SA1 x", "DO1 BRCA-US SA2 y", "DO2 BRCA-US SA3 TCGA-ZZ-0000-01A"]):
        lines = [f"MU1 {names} {row[1]} {row[2]} GRCh37 {row[3]} {row[4]} missense_variant" for row in ROWS]
        files[f"{release}/data/BRCA-US/{names[:3]}/ssm_open/part-{index}.gz"] = compress_lines(lines)
    return files


@pytest.fixture
def server(files, monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAYS", (0, 0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.offsets = files, defaultdict(list), defaultdict(list)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def open_study(server, tmp_path):
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {"icgc_endpoint": address, "icgc_projects": {}}
    for name in ("calls", "labels"):
        settings |= {name: f"{address}/{name}", f"{name}_md5": hashlib.md5(server.files[f"/{name}"]).hexdigest()}

    def open_study(**changes):
        (tmp_path / "mc3.yaml").write_text(yaml.safe_dump({"download": settings | changes}))
        return Study(tmp_path / "mc3.yaml", cache=tmp_path / "cache")

    return open_study


def test_the_shipped_study_file_is_valid():
    assert set(load_study_file("mc3").download.icgc_projects.values()) == {"BRCA", "LAML", "PAAD", "PRAD"}


def test_a_download_is_cached(open_study, server):
    assert open_study().cohort.samples["type"].value_counts().to_dict() == {"BRCA": 6, "SKCM": 6}
    assert open_study().cohort.spectra.nnz > 0
    assert server.offsets == {"/calls": [0], "/labels": [0]}


@pytest.mark.parametrize(
    ("faults", "is_resumed"),
    [
        ([503, 429, 500], False),
        (["truncate", 503, 503, "truncate", 503, 503], True),
        (["truncate without length"], True),
        (["truncate", "ignore range"], True),
        (["corrupt"], False),
    ],
)
def test_transient_faults_are_retried(open_study, server, tmp_path, faults, is_resumed):
    server.faults["/calls"] = list(faults)
    assert len(open_study().checksums) == 2
    assert next(tmp_path.glob("cache/downloads/mc3*")).read_bytes() == server.files["/calls"]
    assert (server.offsets["/calls"][-1] > 0) == is_resumed


def test_the_next_run_resumes(open_study, server):
    server.faults["/calls"] = ["truncate", 503, 503, 503]
    with pytest.raises(InputError, match=r"\(503\)"):
        len(open_study().checksums)
    assert len(open_study().cohort) == 12
    assert server.offsets["/calls"][-1] == server.offsets["/calls"][1] > 0


def test_a_permanent_error_is_not_retried(open_study, server):
    server.faults["/labels"] = [404]
    with pytest.raises(InputError, match=r"\(404\)"):
        len(open_study().checksums)
    assert server.offsets["/labels"] == [0]


def test_an_offline_error_says_what_to_do(open_study, server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"offline, fetch it on another, save it as .*TCGA-CDR"):
        len(open_study().checksums)


def test_a_wrong_checksum_keeps_nothing(open_study, tmp_path):
    with pytest.raises(InputError, match="does not have the expected checksum"):
        len(open_study(calls_md5="0" * 32).checksums)
    assert not list(tmp_path.glob("cache/downloads/mc3*"))


def test_icgc_parts_are_listed_retried_and_kept(open_study, server):
    first, second, third = (path for path in server.files if "/ssm_open/" in path)
    server.faults |= {BUCKET_PATH: [503], first: ["truncate without length"], third: [503] * 4}
    with pytest.raises(InputError, match="cannot download"):
        len(open_study(icgc_projects={"BRCA-US": "BRCA"}).checksums)
    study = open_study(icgc_projects={"BRCA-US": "BRCA"})
    external = study.get_external_samples("test")
    assert server.offsets[second] == [0]
    assert external.samples[["study", "sample", "type"]].to_numpy().tolist() == [["BRCA-US", "SA1", "BRCA"]]
    assert (external.variant_counts.tolist(), study.audit.external_overlap_count) == ([5], 1)
    with pytest.raises(InputError, match="NONE-XX has no open mutations"):
        len(open_study(icgc_projects={"NONE-XX": "BRCA"}).checksums)
