"""Draws Cloud Control types by a seed, and counts those that pass create, read, update and delete.

Each type gets the smallest desired state that its schema allows, and one update of a property that can be changed. The
real engine and the real AWS provider run both through `aws_cloudcontrolapi_resource`. A type passes if the object reads
back as it was written, the update is made in place, and the case has no finding and no unchecked resource.

    python3 benches/cloud_control.py --out DIR --seed 2 --count 100
"""

import argparse
import json
import os
import random
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from re import _parser as regex_parser  # type: ignore[attr-defined]
from typing import Any

Schema = dict[str, Any]

ADDRESS = "aws_cloudcontrolapi_resource.it"
PREFERRED_CHARACTERS = "abcdef123456ABCDEF-_./:" + "".join(map(chr, range(32, 127)))
CATEGORIES = {
    "DIGIT": r"\d",
    "WORD": r"\w",
    "SPACE": r"\s",
    "NOT_DIGIT": r"\D",
    "NOT_WORD": r"\W",
    "NOT_SPACE": r"\S",
}
# Python has no Unicode classes, so each is narrowed to some of its ASCII members.
UNICODE_CLASSES = {
    "L": "a-zA-Z",
    "Ll": "a-z",
    "Lu": "A-Z",
    "N": "0-9",
    "Nd": "0-9",
    "Z": " ",
    "P": r"\-_.",
    "S": "+=",
}
UNICODE_CLASSES |= {"Alnum": "a-zA-Z0-9", "Alpha": "a-zA-Z", "Print": " -~", "Graph": "!-~", "ASCII": " -~"}
FORMATS = {
    "date-time": ["2030-01-01T00:00:00Z", "2031-01-01T00:00:00Z"],
    "uri": ["https://a.example", "https://b.example"],
}
MAX_DEPTH = 12


def in_pythons_syntax(pattern: str) -> str:
    def ascii_class(found: re.Match[str]) -> str:
        members = UNICODE_CLASSES.get(found[2], r"\x01")
        before = re.sub(r"\\.", "", pattern[: found.start()])
        if before.rfind("[") > before.rfind("]"):
            return members if found[1] == "p" else "a-z"
        return f"[{members}]" if found[1] == "p" else f"[^{members}]"

    return re.sub(r"\\([pP])\{(\w+)\}", ascii_class, pattern).replace(r"\z", r"\Z")


def is_in_class(items: list[Any], character: str) -> bool:
    found = False
    for kind, value in items:
        if str(kind) == "LITERAL":
            found |= ord(character) == value
        elif str(kind) == "RANGE":
            found |= value[0] <= ord(character) <= value[1]
        elif str(kind) == "CATEGORY":
            found |= bool(re.match(CATEGORIES[str(value).removeprefix("CATEGORY_")], character))
    return found != (str(items[0][0]) == "NEGATE")


def draw(nodes: list[Any], variant: int, run: int) -> str:
    """A text for a parsed pattern, with `run` characters for each repeated class. Look-arounds are ignored."""
    text = ""
    for kind, value in nodes:
        match str(kind):
            case "LITERAL":
                text += chr(value)
            case "ANY" | "NOT_LITERAL":
                text += "ab"[variant]
            case "IN":
                allowed = [character for character in PREFERRED_CHARACTERS if is_in_class(value, character)]
                text += allowed[variant % len(allowed)] if allowed else ""
            case "BRANCH":
                text += next(filter(None, (draw(choice, variant, run) for choice in value[1])), "")
            case "SUBPATTERN":
                text += draw(value[3], variant, run)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, repeated = value
                wanted = run if str(repeated[0][0]) in ("IN", "ANY", "NOT_LITERAL") else 0
                text += draw(repeated, variant, run) * max(least, min(most, wanted))
    return text


def text_for(node: Schema, variant: int) -> str:
    if node.get("format") in FORMATS:
        return FORMATS[node["format"]][variant]
    shortest, longest = node.get("minLength", 0), node.get("maxLength", 10_000)
    plain = "ab"[variant] * min(max(shortest, 4), longest)
    try:
        pattern = in_pythons_syntax(node.get("pattern", ""))
        parsed = regex_parser.parse(pattern)
    except (re.error, OverflowError):
        return plain
    for text in [plain, *(draw(parsed, variant, run) for run in (4, 1, 12, shortest, 0))]:
        if max(shortest, 1) <= len(text) <= longest and re.search(pattern, text):
            return text
    return plain


def merged(node: Schema, other: Schema) -> Schema:
    both = {**other, **node}
    both["required"] = node.get("required", []) + other.get("required", [])
    both["properties"] = {**other.get("properties", {}), **node.get("properties", {})}
    return both


def flattened(schema: Schema, node: Schema) -> Schema:
    """A node with its reference, all of its `allOf`, and the first choice of its `anyOf` and `oneOf` written into it."""
    parts = [*node.get("allOf", []), *node.get("anyOf", [])[:1], *node.get("oneOf", [])[:1]]
    if "$ref" in node:
        _, section, name = node["$ref"].split("/")
        parts.append(schema[section][name])
    flat = {key: value for key, value in node.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    for part in parts:
        flat = merged(flat, flattened(schema, part))
    return flat


def smallest(schema: Schema, node: Schema, variant: int = 0, depth: int = 0) -> Any:
    """The smallest value that a node allows. Variants 0 and 1 differ, if the node allows that."""
    node = flattened(schema, node)
    choices = [node["const"]] if "const" in node else node.get("enum") or node.get("enumCaseInsensitive")
    if choices:
        return choices[variant % len(choices)]
    kind = node.get("type", "object" if node.get("properties") else "string")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "string":
        return text_for(node, variant)
    if kind == "boolean":
        return bool(variant)
    if kind in ("integer", "number"):
        least = node.get("minimum", node.get("exclusiveMinimum", 0) + 1)
        number = min(least + variant * node.get("multipleOf", 1), node.get("maximum", 2**31))
        return int(number) if number == int(number) else number
    if depth > MAX_DEPTH:
        return [] if kind == "array" else {}
    if kind == "array":
        count = max(node.get("minItems", 0), 1)
        return [smallest(schema, node.get("items", {}), (variant + n) % 2, depth + 1) for n in range(count)]
    members = node.get("properties", {})
    names = node.get("required", []) + node.get("requiredXor", [])[:1] + node.get("requiredOr", [])[:1]
    names += [name for name in members if name not in names][
        : max(node.get("minProperties", 0) - len(names), 0)
    ]
    value = {name: smallest(schema, members.get(name, {}), variant, depth + 1) for name in names}
    for pattern, entry in list(node.get("patternProperties", {}).items())[:1]:
        value[text_for({"pattern": pattern}, 0)] = smallest(schema, entry, variant, depth + 1)
    return value


def top_names(schema: Schema, *lists: str) -> set[str]:
    """The top-level properties that these lists of pointers name, or name a part of."""
    return {pointer.split("/")[2] for name in lists for pointer in schema.get(name, [])}


def values_at(value: Any, path: list[str]) -> list[Any]:
    """The values at a path, in which `*` stands for every item of a list."""
    if not path:
        return [value]
    if isinstance(value, list) and path[0] == "*":
        return [found for item in value for found in values_at(item, path[1:])]
    if isinstance(value, dict) and path[0] in value:
        return values_at(value[path[0]], path[1:])
    return []


def updates(schema: Schema, state: Schema) -> Iterator[tuple[str, Any]]:
    """Each property that an update can change, with a new value. Scalars that a read gives back come first."""
    if "update" not in schema["handlers"]:
        return
    lists = ("createOnlyProperties", "readOnlyProperties", "primaryIdentifier")
    fixed = [pointer.split("/")[2:] for name in lists for pointer in schema.get(name, [])]
    unreadable = top_names(schema, "writeOnlyProperties")
    # Another choice of a top-level `oneOf` would conflict with the one that is taken.
    rivals = {name for choice in schema.get("oneOf", []) for name in choice.get("required", [])} - set(state)
    values = {
        name: smallest(schema, node, 1) for name, node in schema["properties"].items() if name not in rivals
    }

    def rank(name: str) -> tuple[bool, ...]:
        return name in unreadable, isinstance(values[name], dict | list), name != "Description"

    for name in sorted(values, key=rank):
        changed = {**state, name: values[name]}
        if changed != state and all(values_at(state, path) == values_at(changed, path) for path in fixed):
            yield name, values[name]


def steps_for(schema: Schema, state: Schema, checked: list[str], action: str) -> list[Schema]:
    """Applies a desired state with the expected action, and checks that its scalars read back."""
    variables = {"desired": json.dumps(state)}
    steps: list[Schema] = [
        {"plan": {"vars": variables, "expect": {"actions": {ADDRESS: action}}}},
        {"apply": {"vars": variables}},
    ]
    unreadable = top_names(schema, "writeOnlyProperties")
    for name in checked:
        comparison = {"exists": True} if isinstance(state[name], dict | list) else {"equals": state[name]}
        if name not in unreadable and state[name] != {}:
            steps.append({"assert": {"output": "read", "path": f'"{name}"', **comparison}})
    return steps


def case_for(schema: Schema) -> tuple[Schema, bool]:
    """The case of a type, and whether it has an update."""
    state = smallest(schema, schema)
    steps = steps_for(schema, state, list(state), "create")[1:]
    update = next(updates(schema, state), None)
    if update:
        name, value = update
        steps += steps_for(schema, {**state, name: value}, [name], "update")
    program = f"""
        variable "desired" {{ type = string }}
        resource "aws_cloudcontrolapi_resource" "it" {{
          type_name     = "{schema["typeName"]}"
          desired_state = var.desired
        }}
        output "read" {{ value = jsondecode({ADDRESS}.properties) }}
    """
    name = schema["typeName"].replace("::", "-")
    return {"name": name, "terraform": program, "vars": {"desired": json.dumps(state)}, "steps": steps}, bool(
        update
    )


def installed_schemas() -> Path | None:
    """cfn-lint's schemas in the emulator's environment, if stackquake has installed that."""
    cache = Path(os.environ.get("STACKQUAKE_CACHE", Path.home() / ".cache/stackquake"))
    return next(cache.glob("tools/moto@*/lib/python3.??/site-packages/cfnlint/data/schemas"), None)


def provisionable(folder: Path) -> list[Schema]:
    """The schemas of the types that Cloud Control can create, read and delete on AWS."""
    index = json.loads((folder / "providers/us-east-1.json").read_bytes())
    schemas = [json.loads((folder / f"resources/{index[name]}.json").read_bytes()) for name in sorted(index)]
    return [schema for schema in schemas if {"create", "read", "delete"} <= set(schema.get("handlers", {}))]


def print_counts(results: Path, has_update: dict[str, bool]) -> None:
    counts: Counter[tuple[bool, bool]] = Counter()
    for case in json.loads(results.read_bytes())["cases"]:
        has_passed = case["verdict"] == "pass" and not case["findings"] and not case["unchecked"]
        counts[has_passed, has_update[case["name"]]] += 1
        if not has_passed:
            print(f"{case['verdict']:12}  {case['name']}")
    print(f"{counts[True, True]} of {len(has_update)} pass create, read, update and delete")
    print(f"{counts[True, False]} more pass create, read and delete, and have no update that could be found")
    print(f"{counts[False, True] + counts[False, False]} do not pass")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder for the suite and the results")
    parser.add_argument("--seed", type=int, default=1, help="chooses the types")
    parser.add_argument("--count", type=int, default=100, help="the size of the sample")
    parser.add_argument(
        "--schemas", type=Path, default=installed_schemas(), help="cfn-lint's data/schemas folder"
    )
    parser.add_argument("--stackquake", default="stackquake", help="the binary, which gets any other flags")
    arguments, flags = parser.parse_known_args()
    if arguments.schemas is None:
        parser.error("run `stackquake tools fetch moto`, or give --schemas")

    schemas = provisionable(arguments.schemas)
    random.Random(arguments.seed).shuffle(schemas)
    cases = [case_for(schema) for schema in schemas[: arguments.count]]
    print(f"running {len(cases)} of {len(schemas)} types", flush=True)
    arguments.out.mkdir(parents=True, exist_ok=True)
    suite, run = arguments.out / "cloud-control.yaml", arguments.out / "run"
    suite.write_text(json.dumps({"cases": [case for case, _ in cases]}, indent=1), encoding="utf-8")
    with (arguments.out / "run.log").open("w") as log:
        ended = subprocess.run(
            [arguments.stackquake, "run", suite, "--out", run, *flags], stdout=log, check=False
        )
    if ended.returncode == 2:
        parser.exit(2)
    print_counts(run / "results.json", {case["name"]: has_update for case, has_update in cases})


if __name__ == "__main__":
    main()
