import sys
from types import SimpleNamespace

from app.files import durable


def test_on_macos_every_file_and_both_folders_are_flushed_past_the_drives_cache(
    tmp_path, monkeypatch
):
    """Only macOS has this call, so a stand-in records it."""
    commands = []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, command: commands.append(command))
    (draft := tmp_path / "draft").mkdir()
    (draft / "file").write_text("kept")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(durable, "fcntl", fcntl, raising=False)
        durable.rename_durably(draft, tmp_path / "final")
    assert commands == [51] * 3
    assert (tmp_path / "final" / "file").read_text() == "kept"
