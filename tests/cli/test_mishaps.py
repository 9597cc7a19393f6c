import io
import re
import signal
import sys

import pytest

import roadcast
from roadcast.cli import main
from roadcast.compiled import compiled
from roadcast.progress import logger
from support import small_network


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [])
    small_network().to_frame().add_prefix("Łódź ").to_csv("feb.csv")


def status_of(line):
    with pytest.raises(SystemExit) as ending:
        main(line.split())
    return ending.value.code


def test_only_a_model_is_ever_replaced_by_one(tmp_path, capsys, fitted):
    (tmp_path / "jan.csv").write_text("January's readings")
    assert status_of("fit -o jan.csv feb.csv") == 2
    assert "jan.csv is not a model file" in capsys.readouterr().err
    with pytest.raises(roadcast.RoadcastError, match="not a model file"):
        fitted.save("jan.csv")
    assert (tmp_path / "jan.csv").read_text() == "January's readings"

    (model := tmp_path / "model").touch()
    fitted.save(model)
    model.write_bytes(model.read_bytes()[:-99])
    fitted.save(model)
    assert roadcast.load(model).name == fitted.name


@pytest.mark.parametrize("model", ["climatology", "blend"])  # only blend writes a checkpoint
def test_a_full_disk_is_one_line_and_leaves_no_litter(model, tmp_path, capsys, fitted):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status = status_of(f"fit feb.csv -o model --model {model} --effort quick")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("roadcast: Cannot write model")
    assert [path.name for path in tmp_path.iterdir()] == ["feb.csv"]


def test_an_id_outside_the_output_s_encoding_is_escaped_in_text_and_whole_in_csv(monkeypatch):
    def printed(line):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert status_of(line) == 0
        sys.stdout.flush()
        return sys.stdout.buffer.getvalue()

    assert r"\u0141ód\u017a" in printed("inspect feb.csv").decode("cp1252")
    printed("fit feb.csv -o model --model climatology")
    assert "Łódź" in printed("forecast model feb.csv").decode()


def test_loops_compile_where_numba_has_nowhere_to_cache_them():
    assert compiled(eval("lambda x: x + 1"))(1) == 2  # like a read-only install, it has no folder


def test_a_dead_feed_is_always_dated_and_fails_under_max_age(capsys):
    status_of("fit feb.csv -o model --model climatology")
    assert status_of("forecast model feb.csv -o out.csv") == 0
    assert re.search(r"of 2024-01-14 23:30:00, are [\d,]+ days old", capsys.readouterr().err)
    assert status_of("forecast model feb.csv --max-age 30min") == 2
    refusal = capsys.readouterr()
    assert (refusal.out, "--max-age" in refusal.err) == ("", True)
