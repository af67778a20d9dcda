import csv

import pytest
import yaml

from tests.command_line import cli, write_config

# Stands for `fit`: it notes each start, and its best score is width + seed / 10.
PROGRAM = """
import sys
from pathlib import Path
given = dict(argument[2:].split("=") for argument in sys.argv[1:])
with open("started", "a") as log:
    print(given["width"], given["data.root"], file=log)
if given["width"] == "2" and Path("broken").exists():
    sys.exit(1)
run = Path(given["trainer.default_root_dir"], given["run_name"] + "-1")
run.mkdir()
best = int(given["width"]) + int(given["seed_everything"]) / 10
(run / "metrics.csv").write_text(f"step,val/mAP,test/mAP\\n0,{best},\\n1,0,\\n2,,0.5\\n")
"""


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_sweep_survives_a_failed_trial_and_goes_on_where_it_stopped(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trial.py").write_text(PROGRAM)
    parameters = {"width": {"values": [1, 2]}, "seed_everything": {"values": [0, 2, 4]}}
    (tmp_path / "sweep.yaml").write_text(
        yaml.safe_dump({"program": "trial.py", "method": "grid", "parameters": parameters})
    )
    (tmp_path / "broken").touch()
    with pytest.raises(SystemExit, match="3 of 6 trials failed"):
        cli("sweep", "sweep.yaml", "--data.root=here", "--jobs=2")
    assert [(row["runs"], row["failed"]) for row in table(tmp_path / "runs/sweep/results.csv")] == [
        ("3", "0"),
        ("0", "3"),
    ]

    (tmp_path / "broken").unlink()
    cli("sweep", "sweep.yaml", "--data.root=here")
    assert sorted((tmp_path / "started").read_text().splitlines()) == ["1 here"] * 3 + ["2 here"] * 6
    row = table(tmp_path / "runs/sweep/results.csv")[1]
    assert (row["val/mAP mean"], row["val/mAP std"], row["test/mAP mean"]) == ("2.2000", "0.2000", "0.5000")
    assert "2.2000 ± 0.2000" in capsys.readouterr().out


def test_a_real_trial_gives_its_scores_and_runs_again_once_its_config_changes(drives, tmp_path):
    config = write_config(tmp_path / "run.yaml", "elsewhere")
    command = ["${env}", "${program}", "fit", "--config", str(config), "--then_test=true", "${args}"]
    sweep = {
        "program": "lightning-video",
        "method": "grid",
        "command": command,
        "parameters": {"model.warmup": {"value": 0.5}},
    }
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    for runs, schedule in [(1, "cosine"), (1, "cosine"), (2, "constant")]:
        write_config(config, "elsewhere", schedule=schedule)
        cli("sweep", tmp_path / "sweep.yaml", "--data.root", drives, "--out", tmp_path / "out")
        assert len(list(tmp_path.glob("out/trial-*/checkpoints/best.ckpt"))) == runs
    assert 0 < float(table(tmp_path / "out/results.csv")[0]["test/mAP mean"]) <= 1
