"""Stands in for AWS, as an HTTPS proxy in front of one account of the local sandbox.

It ends TLS, checks each signature with botocore, is late with new IAM objects, throttles, and logs every call.

    stand_in.py FOLDER SANDBOX_PORT

A bucket answers only in its own region, and the sign-in service renews the session of an `aws login`.

In FOLDER it writes `ca.pem`, `calls.jsonl` and a session's key `login.pem`, and reads `alias`. A file that is
named after a key id holds "PID N MOMENT": that process is killed at the key's Nth write, `before` or `after`
it, or at the `next` call.

`behaviours.json` turns on more of what AWS documents:

    slow    {ACTION: SECONDS}           a delete is accepted at once, and carried out that much later
    refuse  {ACTION: [CODE, SECONDS]}   an error, for that long from the first such call
    errors  {ACTION: [CODE, MESSAGE]}   the error that takes the place of any that the sandbox gives
    vpcs    N                           the quota of VPCs
    failing true                        Cloud Control's creates fail after they have made their objects
"""

import collections
import datetime
import hashlib
import http.client
import http.server
import json
import os
import re
import signal
import ssl
import sys
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

FOLDER, SANDBOX = Path(sys.argv[1]), int(sys.argv[2])
SECRET = "planted-real-secret"
LAG, THROTTLE_EVERY = 0.3, 17
READS = ("Get", "List", "Describe", "Head", "Assume")

lock = threading.Lock()
sessions, created, contexts = {}, {}, {}
first_calls, deleting, vpcs = {}, set(), threading.Lock()
counts = collections.Counter()
bucket_regions: dict[str, str] = {}
key = ec.generate_private_key(ec.SECP256R1())


def certificate(name, extension):
    def subject(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        subject("stand-in"),
        subject(name),
        key.public_key(),
        x509.random_serial_number(),
        now - day,
        now + day,
    )
    return (
        builder.add_extension(extension, False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def context(host):
    with lock:
        if host not in contexts:
            file = FOLDER / f"{host}.pem"
            plain = serialization.NoEncryption()
            private = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain)
            file.write_bytes(certificate("host", x509.SubjectAlternativeName([x509.DNSName(host)])) + private)
            contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            contexts[host].load_cert_chain(file)
        return contexts[host]


def error(status, code):
    return (
        status,
        [],
        f"<ErrorResponse><Error><Code>{code}</Code><Message>{code}</Message></Error></ErrorResponse>".encode(),
    )


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.connection = context(self.path.split(":")[0]).wrap_socket(self.connection, server_side=True)
        self.rfile, self.wfile = self.connection.makefile("rb"), self.connection.makefile("wb")
        self.close_connection = False

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, answer = self.answer(body)
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        if not any(name.lower() == "content-length" for name, _ in headers):
            self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_PATCH = serve

    def signer(self, body):
        pattern = (
            r"Credential=(\w+)/\d+/([\w-]+)/([\w-]+)/aws4_request, ?SignedHeaders=([^,]+), ?Signature=(\w+)"
        )
        found = re.search(pattern, self.headers.get("Authorization", ""))
        if not found:
            return None
        key_id, region, service, names, signature = found.groups()
        secret = SECRET if key_id.startswith("AKIAREAL") else sessions.get(key_id)
        claimed = self.headers.get("X-Amz-Content-SHA256", "UNSIGNED")
        if not secret or ("UNSIGNED" not in claimed and claimed != hashlib.sha256(body).hexdigest()):
            return None
        signed = {name: self.headers[name] for name in names.split(";")}
        request = AWSRequest(self.command, f"https://{self.headers['Host']}{self.path}", signed, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        auth = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(key_id, secret), service, region)
        text = auth.string_to_sign(request, auth.canonical_request(request))
        return key_id if auth.signature(text, request) == signature else None

    def answer(self, body):
        if ".signin." in self.headers["Host"]:
            return renew_login(json.loads(body), "DPoP" in self.headers)
        key_id = self.signer(body)
        if not key_id:
            return error(403, "InvalidClientTokenId")
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        form = {name: values[0] for name, values in parse_qs(body.decode()).items()} if is_form else {}
        rpc = self.headers.get("X-Amz-Target", "").split(".")[-1] or self.path.partition("/operation/")[2]
        action = form.get("Action") or rpc or self.command.title()
        is_write, is_iam = not action.startswith(READS), self.headers["Host"].startswith("iam.")
        name = next(
            (form[part] for part in ("InstanceProfileName", "RoleName", "UserName") if part in form), None
        )
        with lock:
            counts["iam"] += is_iam
            if is_iam and counts["iam"] % THROTTLE_EVERY == 0:
                return error(400, "Throttling")
            with open(FOLDER / "calls.jsonl", "a") as log:
                print(
                    json.dumps({"key": key_id, "action": action, "write": is_write, "form": form}), file=log
                )
            counts[key_id] += is_write
            writes = counts[key_id]
        if action == "ListAccountAliases" and (FOLDER / "alias").exists():
            alias = f"<AccountAliases><member>{(FOLDER / 'alias').read_text()}</member></AccountAliases>"
            return 200, [], f"<R><ListAccountAliasesResult>{alias}</ListAccountAliasesResult></R>".encode()
        if (
            name
            and action.startswith("Get")
            and time.monotonic() - created.get((action[3:], name), -LAG) < LAG
        ):
            return error(404, "NoSuchEntity")
        if self.kills(key_id, writes, "before" if is_write else "next"):
            return error(500, "InternalFailure")
        status, headers, answer = self.behave(action, body)
        if is_iam and action.startswith("Create") and status == 200:
            created[action[6:], name] = time.monotonic()
        if action == "AssumeRole" and status == 200:
            issued = [
                re.search(f"<{tag}>(.*?)<".encode(), answer)[1].decode()
                for tag in ("AccessKeyId", "SecretAccessKey")
            ]
            sessions[issued[0]] = issued[1]
            (FOLDER / "session").write_text(" ".join(issued))
        if is_write:
            self.kills(key_id, writes, "after")
        return status, headers, answer

    def kills(self, key_id, writes, moment):
        order = FOLDER / key_id
        with lock:
            words = order.read_text().split() if order.exists() else []
            if words[1:] != [str(writes), moment]:
                return False
            order.unlink()
        os.kill(int(words[0]), signal.SIGKILL)
        return True

    def behave(self, action, body):
        file, request = FOLDER / "behaviours.json", (self.command, self.path, body, dict(self.headers))
        rules = json.loads(file.read_text()) if file.exists() else {}
        code, seconds = rules.get("refuse", {}).get(action, (None, 0))
        if code and time.monotonic() - first_calls.setdefault(action, time.monotonic()) < seconds:
            return error(409, code)
        if self.is_in_wrong_region():
            return error(301, "PermanentRedirect")
        if action in rules.get("slow", {}):
            return delete_later(action, rules["slow"][action], request)
        if action == "CreateQueue" and "DeleteQueue" in deleting:
            barred = {"__type": "com.amazonaws.sqs#QueueDeletedRecently", "message": "Wait 60 seconds."}
            named = [("x-amzn-query-error", "AWS.SimpleQueueService.QueueDeletedRecently;Sender")]
            return 400, named, json.dumps(barred).encode()
        if action in ("CreateVpc", "DeleteVpc") and "vpcs" in rules:
            return within_quota(action, rules["vpcs"], request)
        status, headers, answer = forward(*request)
        if status >= 400 and action in rules.get("errors", {}):
            code, message = rules["errors"][action]
            return 400, [], json.dumps({"__type": code, "message": message}).encode()
        changed = answer
        if action == "DescribeTable" and "DeleteTable" in deleting:
            changed = answer.replace(b'"ACTIVE"', b'"DELETING"')
        if action == "GetResourceRequestStatus" and rules.get("failing") and b'"CREATE"' in answer:
            changed = answer.replace(b'"SUCCESS"', b'"FAILED", "ErrorCode": "GeneralServiceException"')
        stale = ("content-length", "x-amz-crc32") if changed != answer else ()
        return status, [it for it in headers if it[0].lower() not in stale], changed

    def is_in_wrong_region(self) -> bool:
        """Notes a new bucket's region. As on AWS, only its location can be asked for in another."""
        host = re.fullmatch(r"(?:(.+)\.)?s3(?:\.([\w-]+))?\.amazonaws\.com", self.headers["Host"])
        if not host:
            return False
        path, _, query = self.path.partition("?")
        bucket = host[1] or path.split("/")[1]
        region = host[2] or "us-east-1"
        if self.command == "PUT":
            bucket_regions.setdefault(bucket, region)
        return bucket_regions.get(bucket, region) != region and not query.startswith("location")


def renew_login(request: dict[str, str], has_proof: bool) -> tuple[int, list[tuple[str, str]], bytes]:
    if request["refreshToken"] != "planted-refresh" or not has_proof:
        return error(401, "AccessDeniedException")
    keys = {"accessKeyId": "AKIAREALRENEWED", "secretAccessKey": SECRET, "sessionToken": "planted-token"}
    token = {"accessToken": keys, "tokenType": "aws_sigv4", "expiresIn": 900, "refreshToken": "planted-next"}
    return 200, [("Content-Type", "application/json")], json.dumps(token).encode()


def forward(method, path, body, headers):
    sandbox = http.client.HTTPConnection("127.0.0.1", SANDBOX)
    sandbox.request(method, path, body, headers)
    response = sandbox.getresponse()
    return response.status, response.getheaders(), response.read()


def delete_later(action, seconds, request):
    def carry_out():
        forward(*request)
        deleting.discard(action)

    if action not in deleting:
        deleting.add(action)
        timer = threading.Timer(seconds, carry_out)
        timer.daemon = True
        timer.start()
    return 200, [], b"{}"


def within_quota(action, most, request):
    with vpcs:
        if action == "CreateVpc" and counts["vpcs"] >= most:
            fault = (
                "<Code>VpcLimitExceeded</Code><Message>The maximum number of VPCs has been reached.</Message>"
            )
            return 400, [], f"<Response><Errors><Error>{fault}</Error></Errors></Response>".encode()
        status, headers, answer = forward(*request)
        counts["vpcs"] += (status == 200) * (1 if action == "CreateVpc" else -1)
        return status, headers, answer


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*_)


(FOLDER / "ca.pem").write_bytes(certificate("stand-in", x509.BasicConstraints(True, None)))
(FOLDER / "login.pem").write_bytes(
    key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
)
server = Server(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
