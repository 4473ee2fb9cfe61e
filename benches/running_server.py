"""Measures the guard and the sweep on a Consul that was started by hand and filled with data.

It explores some programs there, then kills runs at random moments and sweeps after each. After each part it compares
all that Consul lists with what it listed at the start. At the end it looks for the token in every output.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "benches/programs/consul"
LISTINGS = [
    "kv/?recurse",
    "acl/policies",
    "acl/roles",
    "acl/tokens",
    "connect/intentions",
    "config/service-defaults",
    "catalog/services",
    "query",
]
DATA = [
    ("PUT", "kv/app/config", "theirs"),
    ("PUT", "kv/web/port", "80"),
    ("PUT", "kv/webapp", "theirs"),
    ("PUT", "acl/policy", '{"Name": "ops"}'),
    ("PUT", "acl/role", '{"Name": "operators"}'),
    ("PUT", "acl/token", '{"Description": "deploys"}'),
    ("PUT", "config", '{"Kind": "service-defaults", "Name": "billing"}'),
    ("POST", "connect/intentions", '{"SourceName": "billing", "DestinationName": "db", "Action": "allow"}'),
]
# A run is killed at most this many seconds after its first write.
LATEST_KILL = 4.0


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Consul:
    def __init__(self, stackquake: Path) -> None:
        fetched = subprocess.check_output([stackquake, "tools", "fetch", "consul:consul=1.7.3"], text=True)
        self.token = str(uuid.uuid4())
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = subprocess.Popen(
            [
                fetched.strip().split("  ")[1],
                *["agent", "-dev", "-log-level=info", "-bind=127.0.0.1", "-hcl=disable_update_check=true"],
                *["-serf-wan-port=-1", "-dns-port=-1", "-grpc-port=-1", f"-http-port={port}"],
                *[f"-server-port={free_port()}", f"-serf-lan-port={free_port()}"],
                f'-hcl=acl {{ enabled = true, default_policy = "deny", tokens {{ master = "{self.token}" }} }}',
            ],
            stdout=subprocess.DEVNULL,
        )

    def send(self, method: str, path: str, body: str = "") -> str:
        headers = {"X-Consul-Token": self.token}
        request = urllib.request.Request(
            f"{self.url}/v1/{path}", body.encode() or None, headers, method=method
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return str(response.read().decode())

    def fill(self) -> None:
        """Waits until the server has registered itself, and then gives it data."""
        while self.process.poll() is None:
            try:
                if "consul" in self.send("GET", "catalog/services"):
                    break
            except OSError:
                pass
            time.sleep(0.1)
        for method, path, body in DATA:
            self.send(method, path, body)

    def contents(self) -> list[object]:
        return [json.loads(self.send("GET", path)) for path in LISTINGS]


def kill_and_sweep(
    explore: list[str | Path], stackquake: Path, journals: Path, delay: float
) -> tuple[int, str]:
    """Kills an exploration `delay` seconds after its first write. Returns the sweep's exit code and its output."""
    with subprocess.Popen(explore, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not any(journals.glob("*.jsonl")):
            time.sleep(0.01)
        time.sleep(delay)
        run.kill()
    swept = subprocess.run([stackquake, "sweep", "--yes"], capture_output=True, text=True, check=False)
    return swept.returncode, swept.stdout + swept.stderr


def measure(consul: Consul, stackquake: Path, folder: Path, kills: int, seed: int) -> bool:
    """Prints the figures, and returns whether all went well."""
    consul.fill()
    at_start = consul.contents()
    targets = folder / "targets.yaml"
    targets.write_text(json.dumps({"targets": {"consul": {"url": consul.url}}}))
    os.environ.update(STACKQUAKE_STATE=str(folder / "state"), CONSUL_HTTP_TOKEN=consul.token)
    explore: list[str | Path] = [stackquake, "explore", PROGRAMS, "--targets", targets]

    explored = subprocess.run(
        [*explore, "--out", folder / "whole"], capture_output=True, text=True, check=False
    )
    said = explored.stdout + explored.stderr
    print(said)
    is_intact = consul.contents() == at_start
    print(f"after the exploration, Consul is {'as it was' if is_intact else 'CHANGED'}")

    chance = random.Random(seed)
    programs = sorted(path.name for path in PROGRAMS.iterdir())
    clean_count = deleted_count = 0
    for number in range(kills):
        chosen: list[str | Path] = [
            "--programs",
            chance.choice(programs),
            "--out",
            folder / f"killed-{number}",
        ]
        delay = chance.uniform(0, LATEST_KILL)
        code, output = kill_and_sweep(explore + chosen, stackquake, folder / "state/journals", delay)
        said += output
        deleted_count += output.count("deleted: ")
        if code == 0 and consul.contents() == at_start:
            clean_count += 1
        else:
            print(f"sweep {number} exited with {code}, and left Consul as {consul.contents()}:\n{output}")
    print(f"{clean_count} of {kills} sweeps left Consul as it was; they deleted {deleted_count} objects")

    files = [path for path in folder.rglob("*") if path.is_file()]
    leaks = said.count(consul.token) + sum(consul.token.encode() in path.read_bytes() for path in files)
    print(f"the token is in {leaks} of {len(files) + 1} outputs")
    return is_intact and clean_count == kills and leaks == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackquake", type=Path, default=ROOT / "target/release/stackquake")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    consul = Consul(arguments.stackquake)
    try:
        with tempfile.TemporaryDirectory() as folder:
            went_well = measure(consul, arguments.stackquake, Path(folder), arguments.kills, arguments.seed)
    finally:
        consul.process.kill()
    return 0 if went_well else 1


if __name__ == "__main__":
    sys.exit(main())
