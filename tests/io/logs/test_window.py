import os
from datetime import datetime

from pairs.io.lines import STDIN
from pairs.io.logs.sources import select_recent_logs


def test_log_date_comes_from_path_or_else_mtime(tmp_path):
    recent_names = [
        "2024-03-09.log",
        "access.log-20240303.gz",
        "dt=2024/03/05/part-0.json",
        "q.2024030423.log",
        "host-20991231",
    ]
    old_names = ["2024-03-02.log", "2024-03-09/2023_12_31.log", "access.log.9"]
    mtimes = {"host-20991231": datetime(2024, 3, 8), "access.log.9": datetime(2024, 2, 1)}
    for name in recent_names + old_names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        if name in mtimes:
            os.utime(tmp_path / name, (0, mtimes[name].timestamp()))
    logs = [STDIN, *(tmp_path / name for name in recent_names + old_names)]
    assert select_recent_logs(logs, days=7) == logs[: 1 + len(recent_names)]
