import unicodedata
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.reports.paths import FreePaths, library_folder
from knowledge_pipeline.settings import Settings

PARTS = st.sampled_from(["", ".", "..", "a", "A", "a.md", "A.MD", "a?", "a_", "a\\b", "a ", "é", "e\u0301", "长" * 99])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(PARTS, min_size=1, max_size=5).map("/".join), unique=True, max_size=12))
def test_no_names_give_paths_that_escape_or_that_any_file_system_confuses(names):
    free = FreePaths()
    paths = [free.take(name) for name in names]
    for path in paths:
        assert len(path.encode()) < 1_000
        assert all(part.strip(".") and len(part.encode()) <= 255 and "\\" not in part for part in path.split("/"))
    folders = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    everything = [unicodedata.normalize("NFD", path).lower() for path in (*paths, *folders)]
    assert len(set(everything)) == len(everything)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("人事/休假 制度 (2024).pdf", "人事/休假 制度 (2024).pdf"),
        ("../../etc/x.md", "._/._/etc/x.md"),
        ("/root/x.md", "_/root/x.md"),
        ("C:\\x\\why?.md", "C__x_why_.md"),
        ("con.txt", "_con.txt"),
        ("contract.txt", "contract.txt"),
    ],
)
def test_a_name_changes_only_where_it_must(name, path):
    assert FreePaths().take(name) == path


def test_a_cut_name_keeps_its_suffix():
    assert FreePaths().take("长" * 200 + ".pdf").endswith(".pdf")


def test_libraries_with_awkward_names_get_folders_of_their_own(tmp_path):
    names = ["a_", "a?", "a*", "长" * 100, "长" * 99 + "短"]
    for name in names:
        library_folder(Settings(data_dir=tmp_path), name).mkdir(parents=True)
    assert len(list((tmp_path / "libraries").iterdir())) == len(names)
