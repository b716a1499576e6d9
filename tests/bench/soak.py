"""1,000 kills at random moments. All must end ready, with no strays and no growth in the supervisor."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchlib import FAKE_SIDECAR, free_port, memory_mib, sh, sidecar_table, supervisor, wait_until

SIDECARS = 50
ROUNDS = 4
KILLS_EACH = 5  # Per round, which keeps the backoff under a second.
ALLOWED_GROWTH_MIB = 0.5
SLICE = Path("/sys/fs/cgroup/sidecard.slice/sidecard-soak.slice")


def status() -> dict[str, Any]:
    answer = subprocess.run(["sidecard", "status", "soak", "--json"], stdout=subprocess.PIPE)
    return dict(json.loads(answer.stdout))


def kill(name: str) -> bool:
    """Whatever the sidecar is doing: entering its scope, loading or serving. False if it has no process."""
    with contextlib.suppress(OSError, IndexError):
        pid = (SLICE / f"sidecard-soak-{name}.scope/cgroup.procs").read_text().split()[0]
        os.kill(int(pid), signal.SIGKILL)
        return True
    return False


def kill_round(names: list[str], chance: random.Random) -> None:
    owed = names * KILLS_EACH
    while owed:
        time.sleep(chance.uniform(0, 0.02))
        name = chance.choice(owed)
        if kill(name):
            owed.remove(name)
    time.sleep(0.1)
    wait_until(lambda: status()["state"] == "ready", interval_s=0.1)


def strays(expected: int) -> int:
    processes = int(sh(f"pgrep --count --exact {Path(FAKE_SIDECAR).name} || true"))
    scopes = len(sh("systemctl list-units --all --plain --no-legend 'sidecard-soak-*.scope'").splitlines())
    return abs(processes - expected) + abs(scopes - expected)


def main() -> None:
    chance = random.Random(1)
    names = [f"s{index}" for index in range(SIDECARS)]
    config = "".join(sidecar_table(name, free_port(), ["--load", "0.05"]) for name in names)
    memory, descriptors, stray_count = [], [], 0
    with supervisor("soak", config) as running:
        for finished in range(1, ROUNDS + 1):
            kill_round(names, chance)
            stray_count += strays(SIDECARS)
            memory.append(memory_mib(running.process.pid, "Anonymous"))
            descriptors.append(len(os.listdir(f"/proc/{running.process.pid}/fd")))
            print(
                f"{finished * SIDECARS * KILLS_EACH:5} kills: all ready, {stray_count} strays, "
                f"{memory[-1]:.2f} MiB of anonymous memory, {descriptors[-1]} descriptors",
                flush=True,
            )
            if finished < ROUNDS:
                time.sleep(61)  # A minute of health resets the backoff.
    stray_count += strays(0)
    # A status client or a probe may hold a few descriptors at the moment of counting.
    if stray_count or memory[-1] - memory[0] > ALLOWED_GROWTH_MIB or descriptors[-1] - descriptors[0] > 5:
        sys.exit("soak: something was left behind, or the supervisor grew")


if __name__ == "__main__":
    main()
