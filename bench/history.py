"""A log of any length."""

import json
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from setting import Setting


def write_log(setting: Setting, records: int) -> Path:
    """Copies of a real record, one a second."""
    subprocess.run([setting.opkit, "exec", "--", "true"], env=setting.env, cwd=setting.workspace, check=True)
    [log] = Path(setting.env["OPKIT_STATE_DIR"]).rglob("log.jsonl")
    record = json.loads(log.read_text())
    with log.open("w") as file:
        for n in range(records):
            op = "early" if n < 20 else ("build", "lint")[n % 2]
            time = (datetime(2020, 1, 1) + timedelta(seconds=n)).isoformat() + ".000Z"
            record |= {
                "id": f"{n:012}",
                "time": time,
                "op": op,
                "outcome": "failed" if op == "lint" else "ok",
            }
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
    return log
