"""Runs the AWS provider's own test programs against the stand-in for AWS, kills runs of them, and sweeps.

What the account holds is read from the stand-in's own store. The sample is drawn as in survey.py.

    python3 benches/account.py CHECKOUT --out DIR --skip 100 -- --provider aws=5.46.0
"""

import argparse
import json
import os
import random
import re
import subprocess
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from survey import CONFIG, NAME, programs, write_suite

STAND_IN = Path(__file__).parent.parent / "tests/e2e/stand_in.py"
# The emulator keeps the records of some deleted objects, as AWS does.
ENDED = re.compile(r"(?i)\b(deleted|deleting|delete_\w+|terminated|inactive|pendingdeletion|deprecated)\b")
# These record what has happened, or exist in every account. No call makes or deletes one.
RECORDS = re.compile(r"\S+ \S+ (Account|Event|operation)\b")
Case = dict[str, Any]


def cases_of(out: Path) -> list[Case]:
    cases: list[Case] = json.loads((out / "results.json").read_text(encoding="utf-8"))["cases"]
    return cases


class Account:
    """One stand-in, with a user's credentials for it. Its servers end when their input closes."""

    def __init__(self, binary: str, flags: list[str], folder: Path) -> None:
        folder.mkdir(parents=True)
        self.binary, self.flags, self.folder = binary, flags, folder
        self.servers: list[subprocess.Popen[str]] = []
        python = subprocess.check_output([binary, "tools", "fetch", "moto"], text=True).split()[-1]
        self.sandbox, account = self.serve([binary, "serve-sandbox"])
        [port] = self.serve([python, "-I", str(STAND_IN), str(folder), self.sandbox])
        own = {k: v for k, v in os.environ.items() if not re.fullmatch("(?i)aws_.*|.*_proxy", k)}
        self.environment = own | {
            "HTTPS_PROXY": f"http://127.0.0.1:{port}",
            "HTTP_PROXY": f"http://127.0.0.1:{port}",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_CA_BUNDLE": str(folder / "ca.pem"),
            "AWS_ACCESS_KEY_ID": "AKIAREAL",
            "AWS_SECRET_ACCESS_KEY": "planted-real-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
            "STACKQUAKE_STATE": str(folder / "state"),
            "STACKQUAKE_ALLOW_ACCOUNT": account,
        }

    def serve(self, command: list[str]) -> list[str]:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.servers.append(server)
        assert server.stdout
        return server.stdout.readline().split()

    def start(self, *words: str | Path, **more: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [self.binary, *words], env=self.environment | more, stdout=log, stderr=log
            )

    def run(self, suite: Path, *flags: str | Path, **more: str) -> subprocess.Popen[bytes]:
        return self.start("run", suite, "--cloud", "aws", *self.flags, *flags, **more)

    def holdings(self) -> Counter[str]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.sandbox}/stackquake-holdings") as answer:
            lines = answer.read().decode().splitlines()
        return Counter(line for line in lines if not ENDED.search(line) and not RECORDS.match(line))

    def writes(self, key: str) -> int:
        calls = map(json.loads, (self.folder / "calls.jsonl").read_text().splitlines())
        return sum(call["write"] and call["key"] == key for call in calls)

    def plant(self, sample: dict[str, str]) -> None:
        """Leaves bystanders: the objects of these programs, under a name that starts with theirs."""
        twins = {
            name: program.replace(NAME, NAME + "0") for name, program in sample.items() if NAME in program
        }
        # The emulator makes a region's default VPC and images when EC2 is first called there.
        twins["ec2"] = 'resource "aws_vpc" "bystander" { cidr_block = "10.99.0.0/16" }'
        suite = write_suite(twins, self.folder / "bystanders")
        cases = json.loads(suite.read_text())["cases"]
        suite.write_text(
            json.dumps({"cases": [it | {"steps": [{"apply": {"expect": "failure"}}]} for it in cases]})
        )
        self.run(suite, "--keep-on-failure", STACKQUAKE_STATE=str(self.folder / "bystanders")).wait()


def survey(account: Account, sample: dict[str, str], kills: int, seed: int) -> Iterator[tuple[str, str]]:
    """Yields an outcome and its details for each program, each kill, and each difference in the account."""
    account.plant(dict(list(sample.items())[:2]))
    before, suite, passed = account.holdings(), write_suite(sample, account.folder / "sample"), {}
    for index, name in enumerate(sample):
        key, out = f"AKIAREALRUN{index}", account.folder / "runs" / name
        code = account.run(suite, "--filter", name, "--exact", "--out", out, AWS_ACCESS_KEY_ID=key).wait()
        [case], writes = cases_of(out), account.writes(key)
        is_refused = writes == 0 and "the guard would refuse" in str(case["reasons"])
        outcome = "passed" if code == 0 else "refused before a write" if is_refused else f"exit {code}"
        yield outcome, "" if code == 0 else f"{name}: {case['reasons']}"
        if code == 0 and writes:
            passed[name] = writes
    chance, killed = random.Random(seed), 0
    for index in range(2 * kills if passed else 0):
        if killed == kills:
            break
        name, key = chance.choice(list(passed)), f"AKIAREALKILL{index}"
        moment = f"{chance.randint(1, passed[name])} {chance.choice(['before', 'after', 'after'])}"
        run = account.run(suite, "--filter", name, "--exact", AWS_ACCESS_KEY_ID=key)
        (account.folder / key).write_text(f"{run.pid} {moment}")
        was_killed, code = run.wait() == -9, account.start("sweep", "--yes", "--patience", "1m").wait()
        killed += was_killed
        outcome = f"{'killed' if was_killed else 'not killed'}, and the sweep exited {code}"
        yield outcome, "" if was_killed and code == 0 else f"{name} {moment}"
    after = account.holdings()
    yield from (("in the account only afterwards", line) for line in (after - before).elements())
    yield from (("in the account only before", line) for line in (before - after).elements())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path, help="a checkout of terraform-provider-aws")
    parser.add_argument(
        "--out", type=Path, required=True, help="a new folder for the programs and the results"
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses the programs and the kills")
    parser.add_argument(
        "--skip", type=int, default=0, help="leave out this many, such as those used for tuning"
    )
    parser.add_argument("--count", type=int, default=100, help="how many programs that pass locally to take")
    parser.add_argument("--kills", type=int, default=200, help="how many runs to kill")
    parser.add_argument("--accounts", type=int, default=5, help="how many stand-ins share the work")
    parser.add_argument("--stackquake", default="stackquake", help="the binary, which gets any other flags")
    arguments, flags = parser.parse_known_args()
    out, accounts = arguments.out.resolve(), arguments.accounts

    found = list(programs(arguments.checkout, CONFIG).items())
    random.Random(arguments.seed).shuffle(found)
    drawn = dict(
        [it for it in found if "test-fixtures" not in it[1]][arguments.skip :][: arguments.count * 4 // 3]
    )
    command = [arguments.stackquake, "run", write_suite(drawn, out), "--out", out / "local", *flags]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    passing = [case["name"] for case in cases_of(out / "local") if case["verdict"] == "pass"][
        : arguments.count
    ]
    print(f"taking {len(passing)} that pass locally, of {len(drawn)}", flush=True)

    def share(index: int) -> list[tuple[str, str]]:
        account = Account(arguments.stackquake, flags, out / f"account-{index}")
        sample = {name: drawn[name] for name in passing[index::accounts]}
        kills = len(range(index, arguments.kills, accounts))
        return list(survey(account, sample, kills, arguments.seed + index))

    with ThreadPoolExecutor(accounts) as pool:
        outcomes = [it for own in pool.map(share, range(accounts)) for it in own]
    for outcome, count in sorted(Counter(outcome for outcome, _ in outcomes).items()):
        details = sorted(text for own, text in outcomes if own == outcome and text)
        print(f"{count:4}  {outcome}", *details, sep="\n        ")


if __name__ == "__main__":
    main()
