from evofeatures._core.compiler import cache as kernel_cache


def test_an_edit_to_a_callee_in_another_file_moves_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path)
    (tmp_path / "caller.py").write_text("from evofeatures.middle import f")
    (tmp_path / "middle.py").write_text("from evofeatures.callee import g")
    folders = set()
    for source in ("g = 1", "g = 2"):
        (tmp_path / "callee.py").write_text(source)
        kernel_cache._file_fingerprint.cache_clear()
        folders.add(kernel_cache._file_fingerprint(tmp_path / "caller.py"))
    assert len(folders) == 2
