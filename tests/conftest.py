import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

import mutstudy

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def write_file(tmp_path_factory):
    """Write text or bytes to a file in a new directory, and return its path."""
    root, numbers = tmp_path_factory.mktemp("inputs"), count()

    def write_file(content, name="calls.maf"):
        (directory := root / str(next(numbers))).mkdir()
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return directory / name

    return write_file


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    return mutstudy.Study("demo", output=directory / "output", cache=directory / "cache", cores=1)


@pytest.fixture(scope="session")
def small_dataset(demo):
    """Simulated exomes of four distinct types, with segments, sex and age, and their labels."""
    dataset = demo.cohort[demo.cohort.samples["type"].isin(["KIRC", "LGG", "PAAD", "THCA"]).to_numpy()]
    return dataset, dataset.samples["type"].to_numpy(str)


@pytest.fixture(scope="session")
def real_data():
    if "MUTSTUDY_DATA" not in os.environ:
        pytest.skip("MUTSTUDY_DATA names no directory of real data")
    return Path(os.environ["MUTSTUDY_DATA"])


@pytest.fixture(scope="session")
def composite(real_data, tmp_path_factory):
    return mutstudy.Study("composite", cache=tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def run_command():
    """Run `mutstudy` in a subprocess, as a user does."""

    def run_command(*arguments, **options):
        program = [sys.executable, "-c", "from mutstudy.cli import main; main()"]
        # With this variable, ipykernel lets the shutdown messages of a notebook's child processes through.
        env = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, env=env, **options)

    return run_command
