"""Output directories: mutstudy replaces only what it wrote."""

import pytest

from mutstudy import InputError
from mutstudy.files import claim_directory, replace_directory


def read_tree(directory):
    return {path.relative_to(directory).as_posix(): path.read_text() for path in directory.rglob("[!.]*.*")}


def write_pages(directory, *names, kind="report"):
    with replace_directory(directory, kind) as temporary_directory:
        for name in names:
            (temporary_directory / name).write_text(name)


def test_second_report_replaces_the_first_completely(tmp_path):
    write_pages(tmp_path / "a{x}" / "b", "index.html", "0001-first.html")
    (tmp_path / "a{x}/b/.DS_Store").write_text("")
    write_pages(tmp_path / "a{x}" / "b", "index.html", "0001-second.html")
    assert set(read_tree(tmp_path / "a{x}/b")) == {"index.html", "0001-second.html"}


@pytest.mark.parametrize("kind", ["report", "run"])
@pytest.mark.parametrize("name", ["index.html", "README.md", "0001-a.html", "figures/01_mine.png", "notes.txt"])
def test_directory_with_a_users_file_is_refused(tmp_path, name, kind):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_pages(tmp_path, "index.html", kind=kind)
    assert read_tree(tmp_path) == {name: "mine"}


def test_file_added_to_a_report_is_not_deleted(tmp_path):
    write_pages(tmp_path, "index.html")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        write_pages(tmp_path, "index.html")
    assert set(read_tree(tmp_path)) == {"index.html", "notes.txt"}


def test_output_of_another_kind_is_refused(tmp_path):
    claim_directory(tmp_path, "run")
    (tmp_path / "index.html").write_text("run")
    with pytest.raises(InputError, match="no part of a mutstudy report"):
        write_pages(tmp_path, "index.html")


@pytest.mark.parametrize(
    ("kind", "title", "page"), [("report", "Predicted tumour types", "0001-a.html"), ("run", "Reports", "01_data.html")]
)
def test_output_of_release_0_1_is_replaced(tmp_path, kind, title, page):
    (tmp_path / "index.html").write_text(f"<!doctype html><title>{title} · mutstudy</title>", "utf-8")
    (tmp_path / page).write_text("old")
    write_pages(tmp_path, "index.html", kind=kind)
    assert read_tree(tmp_path) == {"index.html": "index.html"}


def test_failure_keeps_the_previous_output_and_creates_no_directory(tmp_path):
    write_pages(tmp_path / "old", "index.html")
    for name in ("old", "new"):
        with pytest.raises(FileNotFoundError):
            write_pages(tmp_path / name, "0001-a.html", "missing/page.html")
    assert read_tree(tmp_path) == {"old/index.html": "index.html"}
    assert not (tmp_path / "new").exists()


def test_link_and_permissions_of_the_directory_are_kept(tmp_path):
    (tmp_path / "private").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to("private")
    write_pages(tmp_path / "link", "index.html")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o700
    assert read_tree(tmp_path / "private") == {"index.html": "index.html"}
