"""The study file: which data a study runs on. `docs/own-cohort.md` describes each key."""

import glob
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mutstudy.errors import InputError
from mutstudy.files import NOTEBOOKS
from mutstudy.io.table import open_input

VERSION = 2


def _match_paths(pattern: Path, info: ValidationInfo) -> list[Path]:
    text = os.path.expandvars(pattern)
    if unset := re.search(r"\$\{?(\w+)", text):
        raise ValueError(f"needs the environment variable {unset[1]}")
    directory, path = (info.context or {}).get("directory", Path()), Path(text).expanduser()
    if (directory / path).exists():
        return [directory / path]
    if not (matches := sorted(glob.glob(str(path), root_dir=directory))):
        raise ValueError(f"no file matches {directory / path}")
    return [directory / name for name in matches]


def _match_path(pattern: Path, info: ValidationInfo) -> Path:
    if len(matches := _match_paths(pattern, info)) > 1:
        raise ValueError(f"{len(matches)} files match {pattern}; name one")
    return matches[0]


File = Annotated[Path, AfterValidator(_match_path)]
Files = Annotated[
    list[Path],
    BeforeValidator(lambda paths: [paths] if isinstance(paths, str | Path) else paths),
    AfterValidator(lambda patterns, info: [path for pattern in patterns for path in _match_paths(pattern, info)]),
]


class Section(BaseModel):
    """A part of the study file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class CallFiles(Section):
    """Files of calls, with the options of `read_calls`."""

    files: Files = []
    build: Literal["GRCh37", "GRCh38"] | None = None
    genome: File | None = None
    join: bool = False


class CallSet(CallFiles):
    """One pipeline's calls."""

    files: Annotated[Files, Field(min_length=1)]
    types: list[str] | None = None  # the types that the study takes from it; by default, any that no earlier one has


class Labels(Section):
    """A table of each patient's tumour type, and the names of its two columns."""

    file: File
    sample: str = "sample"
    type: str = "type"


class Source(CallFiles):
    """One entry of `studies`. `assay`, `panel` and `role` fill the empty cells of its sample table."""

    call_sets: dict[str, CallSet] = {}
    samples: File | None = None
    labels: Labels | None = None
    segments: Files = []
    spectrum: File | None = None
    assay: Literal["", "exome", "genome", "panel"] = ""
    panel: str = ""
    role: Literal["train", "tuning", "test"] = "train"

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, content: Any) -> Any:
        return {"files": content} if isinstance(content, str | list) else content

    @model_validator(mode="after")
    def _check_calls(self) -> Self:
        if bool(self.files) == bool(self.call_sets):
            raise ValueError("needs either files or call_sets")
        if self.call_sets and (self.genome or self.join):
            raise ValueError("genome and join belong in each of call_sets")
        return self


class Download(Section):
    """The addresses of MC3, its labels and ICGC's release 28."""

    calls: str
    calls_md5: str
    labels: str
    labels_md5: str
    icgc_endpoint: str
    icgc_projects: dict[str, str]


class StudyFile(Section):
    """A validated study file of the current version."""

    version: Literal[2] = 2
    name: str = Field(pattern=r"^\w[\w.-]*$")
    description: str = ""
    budget: Literal["quick", "standard", "paper"] = "standard"
    seed: int = Field(0, ge=0, lt=2**31)
    studies: dict[str, Source] = {}
    samples: File | None = None
    cohort: list[str] | None = None
    external: Source | None = None
    panel_genes: File | None = None
    download: Download | None = None
    simulate: int | None = Field(None, ge=200, le=1_000_000)
    simulated: bool = False
    reproduces_papers: bool = False
    min_patients: int = Field(180, ge=2)
    min_vaf: float = Field(0.05, ge=0, le=1)
    min_alt_reads: int = Field(5, ge=0)
    hyperparameters: dict[str, dict[str, Any]] = {}

    @model_validator(mode="after")
    def _check_data(self) -> Self:
        self.simulated |= self.simulate is not None
        if not (self.studies or self.simulate or self.download):
            raise ValueError("studies: is required")
        if self.simulate and (self.studies or self.samples or self.download):
            raise ValueError("simulate: replaces studies, samples and download; remove one or the other")
        if self.external and "role" not in self.external.model_fields_set:
            self.external.role = "test"
        if unknown := set(self.cohort or ()) - set(self.studies):
            raise ValueError(f"cohort: {min(unknown)} is not one of studies")
        return self


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value PyYAML would discard."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for index, key in enumerate(keys) if key in keys[:index]]:
            raise InputError(f"has the key {repeated[0]} twice")
        return super().construct_mapping(node, deep)


def _migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Move the cohort and the external samples into `studies`."""
    is_built_in = bool(content.get("simulate") or content.get("download"))
    content = {"reproduces_papers": is_built_in or content["name"] == "composite"} | content | {"version": VERSION}
    cohort = {key: content.pop(key) for key in ("call_sets", "labels", "spectrum") if key in content}
    studies: dict[str, Any] = {}
    if not is_built_in:
        if missing := [key for key in ("call_sets", "labels") if not cohort.get(key)]:
            raise InputError(f"{missing[0]}: is required")
        if isinstance(cohort["call_sets"], dict):  # version 1 documents that a call set's files are joined
            for name, call_set in cohort["call_sets"].items():
                cohort["call_sets"][name] = {"join": True} | call_set if isinstance(call_set, dict) else call_set
        studies["cohort"], content["cohort"] = cohort, ["cohort"]
    if (external := content.pop("external", None)) and not content.get("simulate"):
        studies["external"] = {"assay": "exome", "role": "test"} | external if isinstance(external, dict) else external
    return content | {"studies": studies}


def find_study_file(study: str | Path) -> Path:
    """Return the absolute path of `study`, which is a path or one of `demo`, `mc3` and `composite`."""
    built_in = NOTEBOOKS / "studies" / f"{study}.yaml"
    return built_in if Path(study).name == str(study) and built_in.is_file() else Path(study).absolute()


def load_study_file(study: str | Path) -> StudyFile:
    """Read, migrate and validate a study file.

    Parameters
    ----------
    study
        `demo`, `mc3`, `composite`, the path of a study file, or a cBioPortal study directory.

    Returns
    -------
    The content as the current version, with absolute paths.
    """
    path = find_study_file(study)
    name = re.sub(r"^\W|[^\w.-]", "_", path.resolve().stem)
    if path.is_dir():
        return StudyFile.model_validate({"name": name, "studies": {name: [path]}})
    with open_input(path) as stream:
        content = yaml.load(stream, _UniqueKeyLoader)
        if not isinstance(content, dict):
            raise InputError("is not a study file: it holds no keys")
        is_version_1 = content.get("version", 1) == 1 and "studies" not in content
        content = _migrate_version_1({"name": name} | content) if is_version_1 else {"name": name} | content
        try:
            return StudyFile.model_validate(content, context={"directory": path.parent})
        except ValidationError as error:
            first = min(error.errors(), key=lambda e: (e["loc"] != ("version",), e["type"] != "extra_forbidden"))
            cause = "is not a known key" if first["type"] == "extra_forbidden" else first["msg"]
            key = ".".join(map(str, first["loc"]))
            if is_version_1:
                key = re.sub(r"^studies\.(cohort\.)?", "", key)
            raise InputError(f"{key}: {cause.removeprefix('Value error, ')}".removeprefix(": ")) from None
