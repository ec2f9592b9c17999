from tests.manual import ROOT, examples


def test_the_library_pages_examples_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("".join(examples("library.md", "python")), {})
    assert float(capsys.readouterr().out) > 0.8
