"""Botocore as a second opinion on the codec. It serialises, signs and parses, and sends nothing.

Usage: oracle.py OPERATIONS_PER_SERVICE SERVICE,SERVICE|all

For each sample it prints a case, reads stackquake's messages, and prints a list of problems.
"""

import base64
import io
import json
import random
import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import botocore.session  # type: ignore[import-untyped]
from botocore import auth, awsrequest, credentials, exceptions, parsers, serialize
from samples import pruned, sample, shown

Json = dict[str, Any]
KEYS = credentials.Credentials("AKIDEXAMPLE", "not-a-secret", "a-token")
REGION = "eu-west-1"
CBOR = "smithy-rpc-v2-cbor"


def endpoint(client: Any, operation: Any, params: Json) -> tuple[str, str, str]:
    """The host, signing region and signing name."""
    name = operation.service_model.signing_name
    if name == "s3":
        return f"{operation.metadata['endpointPrefix']}.{REGION}.amazonaws.com", REGION, name
    # Botocore fails without the parameters that it has paths into. Any others could pick a special host.
    given = params if operation.operation_context_parameters else {}
    try:
        found = client._ruleset_resolver.construct_endpoint(operation, given, {})
    except exceptions.EndpointProviderError:
        return f"{operation.metadata['endpointPrefix']}.{REGION}.amazonaws.com", REGION, name
    schemes = [it for it in found.properties.get("authSchemes", []) if it["name"] == "sigv4"]
    scheme = schemes[0] if schemes else {}
    region = scheme.get("signingRegion", REGION)
    return urlsplit(found.url).netloc, region, scheme.get("signingName", name)


def their_request(client: Any, operation: Any, protocol: str, params: Json) -> Json:
    host, region, name = endpoint(client, operation, params)
    serializer = serialize.create_serializer(protocol, include_validation=False)
    parts = serializer.serialize_to_request(params, operation)
    awsrequest.prepare_request_dict(parts, f"https://{host}")
    request = awsrequest.create_request_object(parts)
    auth.SigV4Auth(KEYS, name, region).add_auth(request)
    body = request.prepare().body or b""
    return {
        "method": request.method,
        "url": request.url,
        "headers": {key.lower(): str(value) for key, value in request.headers.items()},
        "body": base64.b64encode(body.encode() if isinstance(body, str) else body).decode(),
    }


def meaning(request: Json, protocol: str) -> Json:
    """A request, less the spellings that make no difference."""
    url, raw = urlsplit(request["url"]), base64.b64decode(request["body"])
    body: Any = raw
    if protocol in ("query", "ec2"):
        body = sorted(parse_qsl(raw.decode(), keep_blank_values=True))
    elif protocol == CBOR and raw:
        body = parsers.create_parser(CBOR).parse_data_item(io.BufferedReader(io.BytesIO(raw)))
    elif raw.startswith(b"{"):
        body = json.loads(raw)
    elif raw.startswith(b"<"):
        body = ElementTree.canonicalize(raw.decode())
    return {
        "method": request["method"],
        "place": url.netloc + url.path,
        "query": sorted(parse_qsl(url.query, keep_blank_values=True)),
        "scope": request["headers"]["authorization"].split(",")[0].split("/")[2:],
        "body": body,
    }


def judge_request(ours: Json, theirs: Json, protocol: str) -> Iterator[str]:
    expected = meaning(theirs, protocol)
    for part, value in meaning(ours, protocol).items():
        if value != expected[part]:
            yield f"{part}: ours {value}, botocore's {expected[part]}"
    for key, value in theirs["headers"].items():
        varies = key in ("authorization", "x-amz-date", "content-length")
        if not varies and ours["headers"].get(key) != value:
            yield f"header {key}: ours {ours['headers'].get(key)}, botocore's {value}"


def judge_signature(ours: Json) -> Iterator[str]:
    fields = dict(it.split("=") for it in ours["headers"]["authorization"].split(" ", 1)[1].split(", "))
    region, name = fields["Credential"].split("/")[2:4]
    headers = {key: ours["headers"][key] for key in fields["SignedHeaders"].split(";")}
    request = awsrequest.AWSRequest(ours["method"], ours["url"], headers, base64.b64decode(ours["body"]))
    request.context["timestamp"] = headers["x-amz-date"]
    signer = (auth.S3SigV4Auth if name in ("s3", "s3-outposts") else auth.SigV4Auth)(KEYS, name, region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    if signer.signature(text, request) != fields["Signature"]:
        yield f"the signature of {ours['url']} is wrong"


def parse(response: Json, operation: Any, protocol: str) -> Any:
    body = base64.b64decode(response["body"])
    streams = operation.has_streaming_output and response["status"] < 300
    parts = {
        "status_code": response["status"],
        "headers": awsrequest.HeadersDict(response["headers"]),
        "body": io.BytesIO(body) if streams else body,
        "context": {"operation_name": operation.name},
    }
    return parsers.create_parser(protocol).parse(parts, operation.output_shape)


def judge_answer(response: Json, operation: Any, protocol: str, output: Json) -> Iterator[str]:
    # Botocore reads these two outside its parsers.
    if operation.has_event_stream_output or operation.name == "GetBucketLocation":
        return
    parsed = parse(response, operation, protocol)
    if not parsed.pop("ResponseMetadata").get("RequestId") and protocol not in ("ec2", CBOR):
        yield "the answer has no request id"
    parsed = shown(operation.output_shape, parsed) if operation.output_shape else parsed
    for key in parsed.keys() | output.keys():
        # Botocore fills in an absent payload or map of headers with an empty one.
        if parsed.get(key) != output.get(key) and (key in output or parsed[key]):
            yield f"botocore reads {key} as {parsed.get(key)}, not {output.get(key)}"


def judge_error(response: Json, operation: Any, protocol: str, code: str) -> Iterator[str]:
    error = parse(response, operation, protocol)["Error"]
    codes = (error["Code"], error.get("QueryErrorCode"))
    if operation.http["method"] != "HEAD" and (code not in codes or error["Message"] != 'a <b> & "c"'):
        yield f"botocore reads {code} as {error}"


def values(shape: Any, rng: random.Random) -> Json:
    """A sample without event streams."""
    value: Json = sample(shape, rng) if shape else {}
    return {k: v for k, v in value.items() if not shape.members[k].serialization.get("eventstream")}


def fit_length(shape: Any, value: Json) -> None:
    """A member that is the Content-Length header must be the length of the body."""
    for name in value:
        if shape.members[name].serialization.get("name", "").lower() == "content-length":
            body = value.get(shape.serialization.get("payload"), b"")
            value[name] = type(value[name])(len(body))


def run(service: str, client: Any, operation: Any, protocol: str) -> None:
    rng = random.Random(f"{service}:{operation.name}:{protocol}")
    params, output = values(operation.input_shape, rng), values(operation.output_shape, rng)
    fit_length(operation.input_shape, params)
    fit_length(operation.output_shape, output)
    output = shown(operation.output_shape, output) if output else {}
    error = rng.choice(operation.error_shapes) if operation.error_shapes else None
    request = their_request(client, operation, protocol, params)
    case = {
        "call": f"{service}:{operation.name}",
        "protocol": protocol,
        "params": shown(operation.input_shape, params) if params else {},
        "output": output,
        "error": error.name if error else "Unmodelled",
        "request": request,
    }
    case["carried"] = pruned(case["params"]) if protocol in ("query", "ec2") else case["params"]
    print(json.dumps(case), flush=True)
    ours = json.loads(input())
    problems: list[str] = []
    if ours:
        code = error.error_code if error else "Unmodelled"
        try:
            problems += judge_request(ours["request"], request, protocol)
            problems += judge_signature(ours["request"])
            problems += judge_answer(ours["answer"], operation, protocol, output)
            problems += judge_error(ours["error"], operation, protocol, code)
        except (ValueError, parsers.ResponseParserError) as failure:
            problems.append(f"botocore cannot parse: {failure!r}")
    print(json.dumps(problems), flush=True)


def main(limit: int, services: str) -> None:
    everything = botocore.session.Session().get_available_services()
    session = botocore.session.Session(include_builtin_handlers=False)
    session.get_component("data_loader").extras_types.clear()
    for service in everything if services == "all" else services.split(","):
        client = session.create_client(service, REGION, aws_access_key_id="a", aws_secret_access_key="b")
        model = client.meta.service_model
        names = model.operation_names
        for name in random.Random(service).sample(names, min(limit, len(names))):
            operation = model.operation_model(name)
            if not operation.has_event_stream_input:
                for protocol in model.metadata.get("protocols", [model.protocol]):
                    run(service, client, operation, protocol)
    print("null", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
