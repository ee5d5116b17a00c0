"""The manifest, and the guard that keeps the user's files."""

import os

import pytest

from interplay.runtime.errors import InputError
from interplay.workflow import manifest as manifest_module
from interplay.workflow.manifest import ManifestEntry
from interplay.workflow.output_guard import STAGED_DIRECTORY, OutputGuard


@pytest.fixture(name="guard")
def build_guard(tmp_path):
    return OutputGuard(tmp_path)


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def run_job(guard, path, text, inputs=()):
    """What a job does to one output, from the guard's side."""
    guard.check_replaceable(path)
    guard.claim_path(path)
    write_file(path, text)
    manifest = guard.manifest
    digests = {manifest.get_key(source): manifest.compute_digest(source) for source in inputs}
    manifest.write_entry(path, ManifestEntry(manifest.compute_digest(path), inputs=digests))
    return path


def publish_tables(guard, texts):
    staged = guard.manifest.root / STAGED_DIRECTORY / "corpus/tables"
    guard.claim_path(staged)
    for path in staged.glob("*"):
        path.unlink()
    for name, text in texts.items():
        write_file(staged / name, text)
    guard.manifest.write_entry(staged, ManifestEntry("digest", published=guard.publish_output(staged)))
    return {path.name: path.read_text() for path in (guard.manifest.root / "corpus/tables").iterdir()}


def read_backups(directory):
    return [path.read_text() for path in (directory / "backup").rglob("*.tsv")]


def test_own_unchanged_output_is_replaced_without_backup(guard, tmp_path):
    for text in ("first", "second"):
        run_job(guard, tmp_path / "corpus/pairs.tsv", text)
    assert read_backups(tmp_path) == []


def test_edited_output_is_backed_up_with_a_warning(guard, tmp_path, capsys):
    path = run_job(guard, tmp_path / "corpus/pairs.tsv", "first")
    path.write_text("my notes")
    run_job(guard, path, "second")
    assert read_backups(tmp_path) == ["my notes"]
    assert "pairs.tsv had been edited" in capsys.readouterr().err


def test_unmanaged_file_is_refused(guard, tmp_path):
    with pytest.raises(InputError, match=r"data\.tsv, which Interplay did not write"):
        guard.check_replaceable(write_file(tmp_path / "corpus/data.tsv", "my data"))


def test_input_is_refused_as_output_through_a_link(guard, tmp_path):
    path = run_job(guard, tmp_path / "corpus/train.parquet", "records")
    (tmp_path / "link").symlink_to(path)
    guard.input_paths.add((tmp_path / "link").resolve())
    with pytest.raises(InputError, match="both an input and an output"):
        guard.check_replaceable(path)


def test_publishing_replaces_only_own_files(guard, tmp_path):
    publish_tables(guard, {"kept.tsv": "1", "obsolete.tsv": "1", "names.tsv": "1", "notes.tsv": "1"})
    write_file(tmp_path / "corpus/tables/later.tsv", "mine")
    write_file(tmp_path / "corpus/tables/notes.tsv", "edited")
    guard.input_paths.add(write_file(tmp_path / "corpus/tables/names.tsv", "my names").resolve())
    assert publish_tables(guard, {"kept.tsv": "2", "later.tsv": "2", "names.tsv": "2"}) == {
        "kept.tsv": "2",
        "later.tsv": "mine",
        "later.new.tsv": "2",
        "names.tsv": "my names",
        "names.new.tsv": "2",
        "notes.tsv": "edited",
    }


def test_unplanned_outputs_are_deleted_only_once_their_inputs_change(guard, tmp_path):
    train = run_job(guard, tmp_path / "corpus/train.parquet", "seed 0")
    metrics = run_job(guard, tmp_path / "corpus/metrics.tsv", "scores", [train])
    figure = run_job(guard, tmp_path / "corpus/figures/metrics.png", "figure", [metrics])
    edited = run_job(guard, tmp_path / "corpus/inputs.tsv", "inputs", [train])
    edited.write_text("my notes")
    guard.delete_stale_files([train])
    assert figure.exists()
    run_job(guard, train, "seed 1")
    guard.delete_stale_files([train])
    assert [path.exists() for path in (metrics, figure, edited)] == [False, False, True]


def test_cached_digest_notices_an_edit_that_keeps_size_and_time(guard, tmp_path, monkeypatch):
    monkeypatch.setattr(manifest_module, "MIN_CACHED_FILE_SIZE", 0)
    path = write_file(tmp_path / "large.csv", "before")
    status, digest = path.stat(), guard.manifest.compute_digest(path)
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # The file system's clock is coarse.
        path.write_text("after!")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert guard.manifest.compute_digest(path) != digest
