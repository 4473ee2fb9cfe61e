#!/usr/bin/env python3
"""Records the histories of the corpus again, with the build of stackquake that is named.

Usage: corpus/record.py STACKQUAKE [SOURCE ...]
"""

import gzip
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parent
REPOSITORY = CORPUS.parent

# The arguments of stackquake that run the cases of each source.
SOURCES = {
    "aws": ["explore", "corpus/programs/aws", "--provider=aws=5.46.0", "--no-confirm", "--full"],
    "aws-6.28": ["explore", "corpus/programs/aws-6.28", "--provider=aws=6.28.0", "--no-confirm", "--full"],
    "vault": ["explore", "corpus/programs/vault", "--no-confirm", "--full"],
    "kubernetes": ["explore", "corpus/programs/kubernetes", "--no-confirm", "--full"],
    "google": ["explore", "corpus/programs/google", "--provider=google=6.27.0", "--no-confirm", "--full"],
    "pulumi": ["explore", "corpus/programs/pulumi", "--no-confirm", "--full"],
    "suites": ["run", "suites/conformance", "suites/regressions/live.yaml", "suites/pulumi"],
}

# The source that has no labels: every case of these suites is stored under `shipped/`.
SHIPPED = "shipped"
SHIPPED_SUITES = ["suites/reported", "suites/regressions", "suites/conformance/storage.yaml"]


def read_labels() -> list[dict[str, Any]]:
    lines = (CORPUS / "labels.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def scrubbed(history: str, out: Path) -> str:
    """Takes this machine's paths out of a history. stackquake has already taken out the secrets."""
    history = history.replace(str(out), "out").replace(f"{REPOSITORY}/", "").replace(str(Path.home()), "~")
    return re.sub(re.escape(tempfile.gettempdir()) + r"/[\w.-]+", "scratch", history)


def packed(case: dict[str, Any], out: Path) -> bytes:
    """The history of one of a run's cases, as it is stored."""
    history = scrubbed((out / case["history"]).read_text(encoding="utf-8"), out)
    return gzip.compress(history.encode(), mtime=0)


def store(label: dict[str, Any], results: dict[str, Any], out: Path) -> bool:
    """Stores the history of a label's case, and says whether the run had that case."""
    for case in results["cases"]:
        if f"{case['suite']}::{case['name']}" == label["case"]:
            (CORPUS / "histories" / label["history"]).write_bytes(packed(case, out))
            return True
    return False


def filter_for(case: str) -> str:
    """The flag that selects a case. A trial that was cut down from a batch is selected by its batch."""
    parts = case.split("/")
    if case.startswith("trials::") and parts[1] in ("change", "value"):
        # These four parts are the program, the kind of trial, the resource and the way of editing it.
        return f"--filter={'/'.join(parts[:4])}/*"
    return f"--filter={case}::*"


def record(stackquake: Path, source: str, labels: list[dict[str, Any]]) -> list[str]:
    """Runs the labelled cases of one source, and returns those that left no history."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        filters = sorted({filter_for(label["case"]) for label in labels})
        # The cases have findings, so the exit code says nothing. A run that cannot start writes no results.
        subprocess.run([stackquake, *SOURCES[source], f"--out={out}", *filters], cwd=REPOSITORY, check=False)
        results = json.loads((out / "results.json").read_text(encoding="utf-8"))
        return [label["case"] for label in labels if not store(label, results, out)]


def record_shipped(stackquake: Path) -> None:
    """Runs the shipped suites, and replaces their histories. Nothing is replaced unless every case is as it should be."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        subprocess.run([stackquake, "run", *SHIPPED_SUITES, f"--out={out}"], cwd=REPOSITORY, check=True)
        (CORPUS / SHIPPED).mkdir(exist_ok=True)
        for old in (CORPUS / SHIPPED).glob("*.jsonl.gz"):
            old.unlink()
        for case in json.loads((out / "results.json").read_text(encoding="utf-8"))["cases"]:
            name = Path(case["history"]).parent.name
            (CORPUS / SHIPPED / f"{name}.jsonl.gz").write_bytes(packed(case, out))


def main(arguments: list[str]) -> int:
    sources = [*SOURCES, SHIPPED]
    if not arguments or not set(arguments[1:]) <= set(sources):
        print(f"{__doc__}\nThe sources are: {', '.join(sources)}", file=sys.stderr)
        return 2
    stackquake = Path(arguments[0]).resolve()
    labels = read_labels()
    missing = []
    for source in arguments[1:] or sources:
        if source == SHIPPED:
            record_shipped(stackquake)
        else:
            missing += record(stackquake, source, [label for label in labels if label["source"] == source])
    for case in missing:
        print(f"{case} left no history, so its earlier one is kept", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
