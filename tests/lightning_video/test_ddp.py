"""Real processes on the CPU, against one process on the joined batch."""

import csv
import os
import subprocess
import sys

import pytest
import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port

from tests.lightning_video import ddp_scenarios
from tests.training import assert_same_state


@pytest.fixture(scope="module")
def alone(drives, trimmed_clips, tmp_path_factory):
    out, environment = tmp_path_factory.mktemp("alone"), dict(os.environ)
    ddp_scenarios.run(drives, trimmed_clips, out, ranks=1)
    os.environ.clear()
    os.environ.update(environment)
    return out


def predictions(folder):
    rows = list(csv.reader((folder / "predictions.csv").read_text().splitlines()))[1:]
    return [row[:3] for row in rows], torch.tensor([[float(cell) for cell in row[3:]] for row in rows])


@pytest.mark.parametrize(("ranks", "nodes"), [(2, 1), (3, 1), (2, 2)])
def test_ranks_end_where_one_process_does(alone, drives, trimmed_clips, tmp_path, ranks, nodes):
    command = [
        sys.executable,
        "-m",
        ddp_scenarios.__name__,
        drives,
        trimmed_clips,
        tmp_path,
        str(ranks),
        str(nodes),
    ]
    meeting = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_network_port()),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    launchers = [
        subprocess.Popen(command, env=os.environ | meeting | {"NODE_RANK": str(node)})
        for node in range(nodes)
    ]
    try:
        assert [launcher.wait(timeout=280) for launcher in launchers] == [0] * nodes
    finally:
        for launcher in launchers:
            launcher.kill()

    expected, results = (
        torch.load(alone / "rank0.pt"),
        [torch.load(tmp_path / f"rank{rank}.pt") for rank in range(ranks)],
    )
    for name in ddp_scenarios.SCENARIOS:
        for result in results:
            assert_same_state(result[name]["state"], results[0][name]["state"])
        if name == "classification" and ranks == 3:
            continue  # its four training clips cannot be shared out evenly
        # The cross-entropy loss sharpens nearly equal targets, which magnifies rounding.
        rounding = 3e-4 if name == "both" else 2e-5
        assert_same_state(results[0][name]["state"], expected[name]["state"], atol=rounding)
        for result in results:
            assert result[name]["scores"] == pytest.approx(expected[name]["scores"], abs=2e-3), name
        if not name.startswith("tdino"):
            (rows, scores), (expected_rows, expected_scores) = (
                predictions(out / name) for out in (tmp_path, alone)
            )
            assert rows == expected_rows
            assert len(rows) == (8 if name == "classification" else 160)
            torch.testing.assert_close(scores, expected_scores, atol=5 * rounding, rtol=0)
