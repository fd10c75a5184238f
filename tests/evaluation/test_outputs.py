import pytest

from disent import DisentError
from disent.utils.outputs import RECORD, own_files


def write(folder, files, **options):
    with own_files(folder, **options) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file() and p.name != RECORD
    }


def test_what_we_wrote_is_replaced_even_after_the_folder_has_moved(tmp_path):
    write(tmp_path / "a", {"x.csv": "1", "figures/y.svg": "1"})
    (tmp_path / "a").rename(tmp_path / "b")
    write(tmp_path / "b", {"figures/y.svg": "2"})
    write(tmp_path / "b", {"x.csv": "3"})
    assert contents(tmp_path / "b") == {"x.csv": "3", "figures/y.svg": "2"}


@pytest.mark.parametrize("ours_at_first", [False, True])
def test_a_file_that_the_user_wrote_or_edited_stops_the_whole_write(tmp_path, ours_at_first):
    write(tmp_path, {"a.csv": "1"} | ({"table.tex": "1"} if ours_at_first else {}))
    (tmp_path / "table.tex").write_text("by hand")
    with pytest.raises(DisentError, match=r"edited since: table\.tex\. Move"):
        write(tmp_path, {"a.csv": "2", "table.tex": "2", "z.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "1", "table.tex": "by hand"}


def test_a_damaged_record_vouches_for_nothing_but_the_caller_may(tmp_path):
    write(tmp_path, {"a.csv": "1"})
    (tmp_path / RECORD).write_text("[1]")
    with pytest.raises(DisentError, match=r"a\.csv"):
        write(tmp_path, {"a.csv": "2"})
    write(tmp_path, {"a.csv": "2"}, recognises=lambda path: path.read_text() == "1")
    assert contents(tmp_path) == {"a.csv": "2"}


def test_only_our_own_stale_files_are_cleared(tmp_path):
    write(tmp_path, {"figures/a.pdf": "1", "figures/b.pdf": "1", "figures/edited.pdf": "1", "x.csv": "1"})
    (tmp_path / "figures/edited.pdf").write_text("by hand")
    (tmp_path / "figures/mine.pdf").write_text("by hand")
    write(tmp_path, {"figures/a.pdf": "2"}, clears=["figures/*.pdf"])
    assert set(contents(tmp_path)) == {"figures/a.pdf", "figures/edited.pdf", "figures/mine.pdf", "x.csv"}
