"""Runs a seeded sample of the AWS provider's own test programs with no fault, and counts verdicts and blame.

The programs pass on AWS, so each failure that is blamed on the provider needs reading: it is a false alarm
unless it shows otherwise. They are taken from a checkout of the provider, and are written only under --out.

    python3 benches/survey.py CHECKOUT --out DIR --provider aws=5.46.0 --skip 100
"""

import argparse
import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

# A function that returns one program, into which it formats nothing but a name.
CONFIG = re.compile(
    r"^func testAcc(\w+)Config_basic\(rName string\) string \{\s*return fmt\.Sprintf\(`([^`]*)`, rName\)\s*\}",
    re.MULTILINE,
)
# The same with no name, with several, or with one that is called something else.
OTHER_CONFIG = re.compile(
    r"^func testAcc(\w+)Config_basic\((?:(?!rName string)(?:\w*[nN]ame\d?(?:, | string))+)?\) string \{"
    r"\s*return (?:fmt\.Sprintf\()?`([^`]*)`(?:(?:, \w*[nN]ame\d?)+\))?\s*\}",
    re.MULTILINE,
)
VERB = re.compile(r"%(?:\[(\d)\])?([qsv])|%%")
# The provider's tests use a name of this form, and some programs rely on its length and its letters.
NAME = "tf-acc-test-1234567890123456789"
# The provider's own tests run in this region.
REGION = "us-west-2"


def formatted(template: str) -> str:
    """The program as Go's `Sprintf` gives it."""

    def value(verb: re.Match[str]) -> str:
        name = NAME if verb[1] in (None, "1") else NAME[:-1] + verb[1]
        return {"q": f'"{name}"', None: "%"}.get(verb[2], name)

    return VERB.sub(value, template)


def programs(checkout: Path, config: re.Pattern[str]) -> dict[str, str]:
    """Every such program that has a resource, by its service and its function's name."""
    found = {}
    for file in sorted(checkout.glob("internal/service/*/*_test.go")):
        for name, template in config.findall(file.read_text(encoding="utf-8")):
            if re.search(r"^resource ", template, re.MULTILINE):
                found[f"{file.parent.name}-{name}"] = formatted(template)
    return found


def write_suite(sample: dict[str, str], out: Path) -> Path:
    for name, program in sample.items():
        folder = out / "programs" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "main.tf").write_text(program, encoding="utf-8")
    cases = [{"name": name, "region": REGION, "terraform": {"dir": f"programs/{name}"}} for name in sample]
    suite = out / "survey.yaml"
    suite.write_text(json.dumps({"cases": cases}, indent=1), encoding="utf-8")
    return suite


def print_counts(results: Path) -> None:
    cases = json.loads(results.read_text(encoding="utf-8"))["cases"]
    blames = {case["name"]: sorted({finding["blame"] for finding in case["findings"]}) for case in cases}
    counts = Counter((case["verdict"], ", ".join(blames[case["name"]]) or "no finding") for case in cases)
    for (verdict, blame), count in sorted(counts.items()):
        print(f"{count:4}  {verdict}: {blame}")
    checked = sum(case["verdict"] == "pass" and not case["unchecked"] for case in cases)
    print(f"{checked} of {len(cases)} pass with every resource checked")
    accused = [
        case["name"] for case in cases if case["verdict"] == "fail" and "provider" in blames[case["name"]]
    ]
    print(f"{len(accused)} of {len(cases)} fail with the provider blamed", *accused, sep="\n  ")


def print_argument_coverage(results: Path) -> None:
    types = json.loads(results.read_text(encoding="utf-8"))["coverage"]["types"]
    reached = [of_type for of_type in types.values() if of_type["reached"]]
    given = [use for of_type in reached for use in of_type["arguments"].values() if use["set"]]
    compared = sum(use["compared"] for use in given)
    print(f"{compared} of the {len(given)} arguments that are set in {len(reached)} types are compared")


def print_accusations(results: Path) -> None:
    findings = json.loads(results.read_text(encoding="utf-8"))["explore"]["findings"]
    accusing = [finding for finding in findings if finding["blame"] == "provider"]
    for finding in accusing:
        print(f"{finding['signature']}  {finding['repro']}")
    print(f"{len(accusing)} of {len(findings)} distinct findings blame the provider")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path, help="a checkout of terraform-provider-aws")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the programs and the results")
    parser.add_argument("--seed", type=int, default=1, help="chooses the order of the programs")
    parser.add_argument(
        "--skip", type=int, default=0, help="leave out this many, such as those used for tuning"
    )
    parser.add_argument(
        "--others", action="store_true", help="take the programs that have other parameters than rName"
    )
    parser.add_argument("--count", type=int, default=100, help="the size of the sample")
    parser.add_argument(
        "--explore", action="store_true", help="explore the programs, and list what blames the provider"
    )
    parser.add_argument("--stackquake", default="stackquake", help="the binary, which gets any other flags")
    arguments, flags = parser.parse_known_args()

    found = list(programs(arguments.checkout, OTHER_CONFIG if arguments.others else CONFIG).items())
    random.Random(arguments.seed).shuffle(found)
    # These need files from beside the tests.
    found = [(name, program) for name, program in found if "test-fixtures" not in program]
    sample = dict(found[arguments.skip :][: arguments.count])
    if len(sample) < arguments.count:
        parser.error(f"{arguments.checkout} has only {len(found)} such programs")
    print(f"running {len(sample)} of {len(found)} programs", flush=True)
    suite, run = write_suite(sample, arguments.out), arguments.out / "run"
    explore = ["explore", str(arguments.out / "programs"), "--region", REGION]
    command = explore if arguments.explore else ["run", str(suite)]
    with (arguments.out / "run.log").open("w") as log:
        ended = subprocess.run(
            [arguments.stackquake, *command, "--out", run, *flags], stdout=log, check=False
        )
    if ended.returncode == 2:
        parser.exit(2)
    if arguments.explore:
        print_accusations(run / "results.json")
    else:
        print_counts(run / "results.json")
        print_argument_coverage(run / "results.json")


if __name__ == "__main__":
    main()
