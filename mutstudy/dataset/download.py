"""Download MC3, its labels and ICGC's open projects, and describe them as an ordinary study."""

import gzip
import hashlib
import shutil
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import boto3
import botocore
import requests
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock
from tqdm import tqdm

from mutstudy.dataset.study_file import CallSet, Download, Labels, Source, StudyFile
from mutstudy.errors import InputError
from mutstudy.files import write_atomically
from mutstudy.io.table import read_columns

BUCKET, RELEASE = "icgc25k-open", "release_28"
RETRY_DELAYS = (0.5, 1, 2, 4, 8)  # seconds; an attempt that extends the file starts the sequence again
TIMEOUT_SECONDS = 60
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


def _resume_download(url: str, partial_path: Path) -> None:
    """Request the bytes that `partial_path` lacks. A server that ignores the range sends the whole file."""
    offset = partial_path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # no byte is missing
            return
        response.raise_for_status()
        size, mode = int(response.headers.get("Content-Length", 0)), "ab" if response.status_code == 206 else "wb"
        progress = tqdm(desc=partial_path.stem, total=size, unit="B", unit_scale=True, leave=False, delay=2)
        with progress, partial_path.open(mode) as stream:
            for chunk in response.iter_content(1 << 14):
                progress.update(stream.write(chunk))


def download_file(url: str, path: Path, is_valid: Callable[[Path], bool], advice: str) -> Path:
    """Download `url` to `path`, unless `is_valid(path)` holds already, and return `path`.

    A transient failure is retried after each of `RETRY_DELAYS`. The bytes received stay in `PATH.part`, from which
    the next attempt or run resumes. `advice` ends the message of the InputError that the last failure raises.
    """
    if path.exists() and is_valid(path):
        return path
    partial_path, delays, largest_size, invalid_sizes = path.with_name(f"{path.name}.part"), list(RETRY_DELAYS), 0, []
    while True:
        partial_path.touch()
        try:
            _resume_download(url, partial_path)
        except requests.RequestException as error:
            if (size := partial_path.stat().st_size) > largest_size:
                delays, largest_size = list(RETRY_DELAYS), size
            status = None if error.response is None else error.response.status_code
            if not delays or status not in {None, *_TRANSIENT_STATUSES} or isinstance(error, ValueError):
                raise InputError(f"cannot download {url} ({status or type(error).__name__}). {advice}") from error
            time.sleep(delays.pop(0))
            continue
        if is_valid(partial_path):
            return partial_path.replace(path)
        # A response with no length can end early without an error. Resume until the file stops growing.
        invalid_sizes.append(partial_path.stat().st_size)
        if invalid_sizes.count(invalid_sizes[-1]) > 1:
            partial_path.unlink()
            if invalid_sizes.count(invalid_sizes[-1]) > 2 or len(invalid_sizes) > 100:
                raise InputError(f"{url}: the download does not have the expected checksum, and was discarded")


def _download_with_md5(url: str, md5: str, path: Path) -> Path:
    def has_md5(candidate: Path) -> bool:
        with candidate.open("rb") as stream:
            return hashlib.file_digest(stream, "md5").hexdigest() == md5.lower()

    advice = f"If this machine is offline, fetch it on another, save it as {path} and run again."
    return download_file(url, path, has_md5, advice)


def _is_valid_gzip(path: Path) -> bool:
    try:
        with gzip.open(path) as stream:
            stream.seek(0, 2)  # reads to the end, and so checks the CRC
    except EOFError, gzip.BadGzipFile, zlib.error:
        return False
    return path.stat().st_size > 0


def _download_project(endpoint: str, project: str, path: Path) -> None:
    """Join the header and the parts of an ICGC project in `path`. Finished parts are kept until all have arrived."""
    advice = f"If this machine is offline, run on another and copy its {path.parent}, or empty icgc_projects."
    retries = {"mode": "standard", "max_attempts": len(RETRY_DELAYS)}
    config = Config(signature_version=botocore.UNSIGNED, s3={"addressing_style": "path"}, retries=retries)
    paginator = boto3.client("s3", "us-east-1", endpoint_url=endpoint, config=config).get_paginator("list_objects_v2")
    try:
        listing = paginator.paginate(Bucket=BUCKET, Prefix=f"{RELEASE}/data/{project}/").search("Contents[].Key")
        keys = [key for key in listing if key and "/ssm_open/part-" in key]
    except (BotoCoreError, ClientError) as error:
        raise InputError(f"cannot list {project} at {endpoint} ({type(error).__name__}). {advice}") from error
    if not keys:
        raise InputError(f"download.icgc_projects: {project} has no open mutations in {RELEASE}")
    (parts_directory := path.with_name(f"{project}.parts")).mkdir(exist_ok=True)

    def download_part(key: str) -> Path:
        url = f"{endpoint.rstrip('/')}/{BUCKET}/{quote(key)}"
        return download_file(url, parts_directory / quote(key, safe=""), _is_valid_gzip, advice)

    with ThreadPoolExecutor(8) as pool:
        downloads = pool.map(download_part, [f"{RELEASE}/headers/ssm_open.tsv.gz", *keys])
        parts = list(tqdm(downloads, project, len(keys) + 1, unit="part", leave=False))
    with write_atomically(path) as temporary_path, gzip.open(temporary_path, "wb", 1) as joined:
        for part in parts:
            joined.write(gzip.decompress(part.read_bytes()).removesuffix(b"\n") + b"\n")
    shutil.rmtree(parts_directory)


def _download_icgc(download: Download, directory: Path) -> dict[str, Source]:
    """Download each project as a `test` study with one tumour per donor: the sample with the lowest identifier."""
    directory.mkdir(exist_ok=True)
    studies = {}
    for project, tumour_type in download.icgc_projects.items():
        path, sheet = directory / f"{project}.tsv.gz", directory / f"{project}.{quote(tumour_type, safe='')}.tsv"
        if not (path.exists() and _is_valid_gzip(path)):
            _download_project(download.icgc_endpoint, project, path)
        names = {"sample": ["icgc_sample_id"], "donor": ["icgc_donor_id"], "barcode": ["submitted_sample_id"]}
        samples = read_columns(path, names, list(names)).group_by(list(names)).aggregate([]).to_pandas()
        samples = samples.sort_values("sample").drop_duplicates("donor")
        # Projects from the United States submit TCGA's barcodes, which identify the cohort's own patients.
        patients = samples.barcode.where(samples.barcode.str.startswith("TCGA-"), samples.donor)
        table = samples[["sample"]].assign(patient=patients, type=tumour_type, icgc_project=project)
        with write_atomically(sheet) as temporary_path:
            table.to_csv(temporary_path, sep="\t", index=False)
        studies[project] = Source(files=[path], samples=sheet, assay="exome", role="test")
    return studies


def download_study(file: StudyFile, directory: Path) -> StudyFile:
    """Download what `file.download` names into `directory`, and return `file` with those studies added."""
    assert file.download is not None
    download, directory = file.download, directory.absolute()
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / ".lock"):  # runs that share the cache would append to the same partial file
        sheet = _download_with_md5(
            download.labels, download.labels_md5, directory / "TCGA-CDR-SupplementalTableS1.xlsx"
        )
        calls = _download_with_md5(download.calls, download.calls_md5, directory / "mc3.v0.2.8.PUBLIC.maf.gz")
        icgc_studies = _download_icgc(download, directory / "icgc")
    labels = Labels(file=sheet, sample="bcr_patient_barcode")
    tcga = Source(call_sets={"mc3": CallSet(files=[calls])}, labels=labels, assay="exome")
    return file.model_copy(update={"studies": {"tcga": tcga} | icgc_studies | file.studies, "cohort": ["tcga"]})
