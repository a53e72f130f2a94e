import json
import subprocess
import sys

import pytest
from builders import ROOT, eosin, picture

from eosin_tf.tools.arguments import for_fire
from eosin_tf.tools.cli import main
from eosin_tf.tools.help import COMMANDS, command_help, examples

pytestmark = pytest.mark.interpreter


def test_help_loads_nothing_heavy():
    script = """
import sys
from eosin_tf.tools import cli
for name in cli.COMMANDS: cli.main([name, "--help"])
cli.main([])
assert not {"tensorflow", "numpy"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Examples:") == len(COMMANDS) + 1


def test_help_has_all_lines_of_an_argument():
    words = " ".join(command_help("predict").split())
    assert "It changes memory use, not results. --runtime" in words


@pytest.mark.parametrize("name", COMMANDS)
def test_examples_parse(name):
    assert all(for_fire(name, example.split()[2:]) for example in examples(name))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predcit", "Did you mean predict?"),
        ("predict photo.png --out o --mpp 0.5 --sampels 3", "Did you mean --samples?"),
        ("predict photo.png --mpp 0.5", "needs --out"),
        ("predict photo.png --out", "needs a value"),
        ("predict --out o", "needs a file"),
        ("predict photo.png --out o --mpp 20x", "cannot be '20x'"),
        ("predict photo.png --out o --mpp nan", "from 0.1 to 1"),
        ("predict photo.png --out o --samples 100000", "1 to 1,000"),
        ("predict gone.png --out o", "gone.png: no such file"),
        ("predict photo.png --out o --model nothing", "is no model"),
        ("export default paper --out o", "too many"),
        ("train . --out o --preset big", "must be one of"),
    ],
)
def test_mistakes_end_before_any_work(photo, monkeypatch, capsys, line, cause):
    monkeypatch.chdir(photo.parent)
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    message = capsys.readouterr().err
    assert stop.value.code == 2 and cause in message and message.count("\n") <= 2
    assert not (photo.parent / "o").exists()


def test_paths_that_look_like_numbers_stay_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture(tmp_path / "1e3/a.png")
    main(["predict", "--maps", "1e3", "--out", "007", "--mpp=0.5", "--hpf-mm2", "0.3"])
    assert (tmp_path / "007/a/summary.json").exists()


def test_demo_is_quiet_and_marked_synthetic(tmp_path):
    done = eosin("demo", "--out", tmp_path, cwd=ROOT)
    summary = json.loads((tmp_path / "synthetic/summary.json").read_text())
    assert (done.returncode, done.stderr) == (0, "")
    assert summary["synthetic"] and summary["peak"]["detected"] > 15 and "Synthetic" in done.stdout


def test_summary(capsys):
    main(["summary", "--preset", "paper"])
    assert "Parameters: 494,081 (492,609 trainable" in capsys.readouterr().out


def test_a_kill_while_writing_leaves_no_result_and_a_rerun_finishes(tmp_path, photo):
    arguments = ["predict", str(photo), "--out", str(tmp_path / "out"), "--mpp", "0.5"]
    script = f"""
import os
from eosin_tf.result_files import saving
from eosin_tf.tools.cli import main
saving.report_html = lambda *_: os._exit(9)
main({arguments!r})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 9
    assert not list((tmp_path / "out").rglob("summary.json"))
    main(arguments)
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["photo"]
