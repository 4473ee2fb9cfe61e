"""Asks the sandbox what LocalStack's tests asked AWS, and counts the errors for which it gives the recorded code.

LocalStack's tests (Apache-2.0) keep AWS's responses in snapshot files. This runs the body of each test that has a
recorded error, with stand-ins for pytest and for the common fixtures. A test that needs anything else stops there. The
tests get no modules but a few of the standard library's, and their clients reach only the sandbox. The tests are
split in two by a hash of their names, so that one half can be used for tuning and the other for reporting.

    PYTHON benches/recorded_errors.py LOCALSTACK_CHECKOUT --half 1

The checkout's code is run, so give only one that you trust. PYTHON needs botocore, which the emulator's interpreter has.
"""

import argparse
import ast
import builtins
import contextlib
import http.client
import inspect
import io
import json
import subprocess
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock
from urllib.parse import urlsplit

import botocore.session
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.exceptions import ClientError
from urllib3 import HTTPResponse

REGION = "us-east-1"
MODULES = {"base64", "copy", "datetime", "json", "random", "re", "string", "typing", "uuid"}
# Only the calls that manage objects are counted, since a provider makes few others.
VERBS: tuple[str, ...] = (
    "Add",
    "Attach",
    "Create",
    "Delete",
    "Describe",
    "Detach",
    "Get",
    "List",
    "Modify",
    "Put",
    "Remove",
)
VERBS += ("Set", "Tag", "Untag", "Update")
SUCCESS = "(success)"


def short_uid() -> str:
    return uuid.uuid4().hex[:8]


class Clients:
    """A botocore client of the sandbox for each service, as an attribute."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.session = botocore.session.Session()
        self.last_call = ""
        self.last_params = ""

    def __call__(self, **_: object) -> "Clients":
        return self

    def __getattr__(self, name: str) -> Any:
        config = Config(parameter_validation=False, retries={"total_max_attempts": 1})
        service = name.rstrip("_").replace("_", "-")
        client = self.session.create_client(
            service, REGION, aws_access_key_id="a", aws_secret_access_key="b", config=config
        )
        client.meta.events.register("provide-client-params", self.note)
        client.meta.events.register("before-send", self.send)
        client.get_waiter = lambda _: MagicMock()
        setattr(self, name, client)
        return client

    def note(self, params: object, model: Any, **_: object) -> None:
        self.last_call = f"{model.service_model.service_name}:{model.name}"
        self.last_params = repr(params)[:300]

    def send(self, request: Any, **_: object) -> Any:
        url = urlsplit(request.url)
        body = request.body.read() if hasattr(request.body, "read") else request.body
        dropped = ("expect", "transfer-encoding")
        headers = {name: value for name, value in request.headers.items() if name.lower() not in dropped}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as sandbox:
            path = url.path + (f"?{url.query}" if url.query else "")
            sandbox.request(request.method, path or "/", body, {**headers, "Host": url.netloc})
            response = sandbox.getresponse()
            raw = HTTPResponse(io.BytesIO(response.read()), preload_content=False)
        return AWSResponse(request.url, response.status, dict(response.getheaders()), raw)


def shared_fixtures(aws: Clients, account: str) -> dict[str, Any]:
    """Stand-ins for the fixtures that many tests use. Nothing is cleaned up, since each name is new."""

    def maker(call: Callable[..., Any], key: str, pick: Callable[[Any, str], Any]) -> Callable[..., Any]:
        def make(**params: Any) -> Any:
            params.setdefault(key, f"test-{short_uid()}")
            return pick(call(**params), params[key])

        return make

    def whole(response: Any, _: str) -> Any:
        return response

    return {
        "aws_client": aws,
        "aws_client_factory": aws,
        "aws_sqs_client": aws.sqs,
        "account_id": account,
        "region_name": REGION,
        "partition": "aws",
        "cleanups": [],
        "s3_create_bucket": maker(aws.s3.create_bucket, "Bucket", lambda _, name: name),
        "sqs_create_queue": maker(aws.sqs.create_queue, "QueueName", lambda made, _: made["QueueUrl"]),
        "sns_create_topic": maker(aws.sns.create_topic, "Name", whole),
        "sns_subscription": aws.sns.subscribe,
        "kms_create_key": lambda **params: aws.kms.create_key(**params)["KeyMetadata"],
        "create_user": maker(aws.iam.create_user, "UserName", whole),
        "create_role": maker(aws.iam.create_role, "RoleName", whole),
        "create_policy": maker(aws.iam.create_policy, "PolicyName", whole),
        "create_secret": maker(aws.secretsmanager.create_secret, "Name", whole),
        "events_create_event_bus": maker(aws.events.create_event_bus, "Name", whole),
        "events_put_rule": maker(aws.events.put_rule, "Name", whole),
    }


class Replay:
    """One run of one test. It stands in for both `pytest` and the `snapshot` fixture."""

    def __init__(self, aws: Clients, account: str, recorded: dict[str, Any]) -> None:
        self.aws = aws
        self.recorded = recorded
        self.compared: list[dict[str, str]] = []
        self.fixtures = shared_fixtures(aws, account)
        self.fixtures["snapshot"] = MagicMock(match=self.match)
        self.functions: dict[str, Callable[..., Any]] = {}

    @contextlib.contextmanager
    def raises(self, *_: object, **__: object) -> Iterator[Any]:
        caught = MagicMock()
        try:
            yield caught
            caught.value = ClientError({"Error": {"Code": SUCCESS, "Message": ""}}, "")
        except ClientError as error:
            caught.value = error
        caught.value.response["Asked"] = {"call": self.aws.last_call, "params": self.aws.last_params}

    def match(self, name: str, response: Any) -> None:
        expected = self.recorded.get(name)
        if isinstance(response, dict) and "Asked" in response and isinstance(expected, dict):
            error = expected.get("Error", {})
            is_counted = response["Asked"]["call"].split(":")[1].startswith(VERBS)
            if "Code" in error and is_counted:
                codes = {"aws": error["Code"], "sandbox": response["Error"].get("Code", "")}
                self.compared.append({**response["Asked"], **codes, "message": error.get("Message", "")})

    def fixture(self, name: str) -> Any:
        if name not in self.fixtures:
            makers = {"s3_bucket": "s3_create_bucket", "sqs_queue": "sqs_create_queue"}
            value = self.fixtures[makers[name]]() if name in makers else self.call(self.functions[name])
            self.fixtures[name] = next(value) if inspect.isgenerator(value) else value
        return self.fixtures[name]

    def call(self, function: Callable[..., Any]) -> Any:
        names = inspect.signature(function).parameters
        return function(*(None if name == "self" else self.fixture(name) for name in names))

    def run(self, definitions: list[Any], test: str) -> None:
        def limited_import(name: str, *rest: Any) -> Any:
            return __import__(name, *rest) if name in MODULES else None

        allowed = {name: value for name, value in vars(builtins).items() if name != "open"}
        scope: dict[str, Any] = {"__builtins__": {**allowed, "__import__": limited_import}}
        scope |= {name: __import__(name) for name in MODULES}
        scope |= {"pytest": SimpleNamespace(raises=self.raises), "ClientError": ClientError}
        scope |= {"short_uid": short_uid, "long_uid": lambda: str(uuid.uuid4()), "is_aws_cloud": bool}
        for definition in definitions:
            with contextlib.suppress(Exception):
                exec(definition, scope)  # noqa: S102
        self.functions = scope
        with contextlib.suppress(Exception):
            self.call(scope[test])


def definitions_in(source: Path, class_name: str) -> list[Any]:
    """The compiled constants and functions of a file and of one of its classes, with no decorators or assertions."""
    statements: list[ast.stmt] = []
    for statement in ast.parse(source.read_bytes()).body:
        if isinstance(statement, ast.ClassDef) and statement.name == class_name:
            statements += statement.body
        else:
            statements.append(statement)
    compiled = []
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            statement.decorator_list = []
        if isinstance(statement, ast.FunctionDef | ast.Assign):
            compiled.append(compile(ast.Module([statement], []), source, "exec", optimize=1))
    return compiled


def replay_all(checkout: Path, half: int, aws: Clients, account: str) -> Iterator[dict[str, str]]:
    for file in sorted(checkout.glob("tests/aws/services/*/test_*.snapshot.json")):
        source = file.with_name(file.name.replace(".snapshot.json", ".py"))
        by_class: dict[str, list[Any]] = {}
        for key, entry in json.loads(file.read_bytes()).items():
            *_, class_name, test = key.removesuffix("[sqs]").split("::")
            recorded = entry["recorded-content"]
            has_error = any(isinstance(value, dict) and "Error" in value for value in recorded.values())
            if "[" in test or not has_error or zlib.crc32(test.encode()) % 2 != half or not source.exists():
                continue
            if class_name not in by_class:
                by_class[class_name] = definitions_in(source, class_name)
            replay = Replay(aws, account, recorded)
            replay.run(by_class[class_name], test)
            yield from replay.compared


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path, help="a checkout of localstack/localstack")
    parser.add_argument("--half", type=int, choices=(0, 1), required=True, help="0 is the half for tuning")
    parser.add_argument("--list", action="store_true", help="print each error that differs")
    parser.add_argument("--stackquake", default="stackquake", help="the binary")
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    command = [arguments.stackquake, "serve-sandbox"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sandbox:
        assert sandbox.stdout is not None
        port, account = sandbox.stdout.readline().split()
        for error in replay_all(arguments.checkout, arguments.half, Clients(int(port)), account):
            if error["sandbox"] == error["aws"]:
                counts["get the same code"] += 1
                continue
            counts["succeed" if error["sandbox"] == SUCCESS else "get another code"] += 1
            if arguments.list:
                print(json.dumps(error))
    for outcome, count in sorted(counts.items()):
        print(f"{count} of {counts.total()} recorded errors {outcome}")


if __name__ == "__main__":
    main()
