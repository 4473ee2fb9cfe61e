#!/usr/bin/env python3
"""Stands in for Pulumi 3.259, with the exit codes, events and checkpoint that its source gives.

It runs no program and no plugin. The stack `crash` has a provider that panics.
"""

import json
import os
import sys
from pathlib import Path

verb, words = sys.argv[1], sys.argv[1:]
if verb == "version":
    print("v3.259.0")
    sys.exit()

stack = words[words.index("--stack") + 1]
backend = Path(os.environ["PULUMI_BACKEND_URL"].removeprefix("file://"))
checkpoint = next(backend.glob(f".pulumi/stacks/*/{stack}.json"))
TOKEN = "random:index/randomPet:RandomPet"
URN = f"urn:pulumi:{stack}::stackquake::{TOKEN}::pet"
PET = {
    "urn": URN,
    "type": TOKEN,
    "custom": True,
    "id": "a",
    "outputs": {},
    "resourceHooks": {"BeforeDelete": ["h"]},
}


def save(resources):
    state = {"version": 4, "features": ["hooks"], "checkpoint": {"latest": {"resources": resources}}}
    checkpoint.write_text(json.dumps(state, separators=(",", ":")))


def diagnostic(severity, message, **more):
    return {
        "diagnosticEvent": {
            "severity": severity,
            "prefix": f"{severity}: ",
            "message": message + "\n",
            **more,
        }
    }


def end(code, *events):
    summary = {"summaryEvent": {"isPreview": verb == "preview", "result": "failed" if code else "succeeded"}}
    with open(words[words.index("--event-log") + 1], "a") as log:
        log.writelines(json.dumps(event) + "\n" for event in [{"preludeEvent": {}}, summary, *events])
    sys.exit(code)


if stack == "crash" and verb == "up":
    dump = "panic: planted\ngoroutine 1 [running]:\nmain.create()\n\t/main.go:1"
    end(
        1,
        diagnostic("debug", "panic: planted"),
        diagnostic("error", "error reading from server: EOF", urn=URN),
        diagnostic(
            "error", f"Detected that it exited prematurely. \nThe streams of the plugin:{dump}", streamID=1
        ),
    )
if verb == "destroy" and "--run-program" not in words:
    end(
        1,
        diagnostic("error", "Resource has delete hooks registered, but the program is not running.", urn=URN),
    )
if verb != "preview":
    save([PET] if verb == "up" else [])
end(0)
