"""A run's output directory, which only ever holds results of one set of data and settings."""

import hashlib
import json
import re
from importlib.metadata import version

from mutstudy.files import NOTEBOOKS, claim_directory, write_atomically
lazy from mutstudy.study import Study

STAMP_NAME = ".mutstudy-run"
# The files that the notebooks write beside those named after a notebook.
SHARED_FILES = re.compile(
    r"index\.html|README\.md|predictions/"
    r"((cv20|holdout32|external|multistudy)\.(ensemble|spinn|transformer)\w*|outside_studies|multistudy_samples)\.csv\.gz"
)


def compute_stamp(study: Study) -> str:
    """Hash the input files and the settings that determine the results of `study`."""
    hyperparameters = {name: settings for name, settings in study.hyperparameters.items() if settings}
    content = [list(study.checksums), study.file.model_dump_json(), study.budget, hyperparameters, version("mutstudy")]
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()


def has_other_results(study: Study) -> bool:
    """Return whether the output directory of `study` holds results of other data or settings."""
    if (path := study.output / STAMP_NAME).is_file():
        return path.read_text() != compute_stamp(study)
    return (study.output / "index.html").exists()


def claim_output(study: Study) -> None:
    """Create and stamp the output directory, deleting results of other data or settings.

    A directory that holds a file that mutstudy did not write raises InputError.
    """
    claim_directory(study.output, "run")
    if has_other_results(study):
        prefixes = {source.name[:3] for source in NOTEBOOKS.glob("[0-9]*.ipynb")}
        for path in list(study.output.rglob("*.*")):
            if path.name[:3] in prefixes or SHARED_FILES.fullmatch(path.relative_to(study.output).as_posix()):
                path.unlink()
    with write_atomically(study.output / STAMP_NAME) as temporary_path:
        temporary_path.write_text(compute_stamp(study))
