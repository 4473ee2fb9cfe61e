"""Serves moto on the listening socket that is its standard input.

The harness binds that socket, so calls can queue on it while moto is still being imported.
What is changed here makes moto quick and keeps accounts apart. Its responses are patched in `patches.rs`.
"""

import datetime
import functools
import gc
import importlib
import io
import json
import logging
import re
import socket
import sys
import threading
import traceback
from collections import UserDict, defaultdict
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote_plus

from moto.core import responses, utils
from moto.core.base_backend import BackendDict, BaseBackend
from moto.core.common_models import BaseModel
from moto.iam import models as iam
from moto.moto_api._internal import managed_state_model
from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from moto.s3.models import s3_backends
from moto.sqs.models import Queue
from werkzeug.serving import ThreadedWSGIServer
from werkzeug.test import run_wsgi_app

MANAGED_POLICY = re.compile(r"arn:([\w-]+):iam::aws:policy/(?:[\w+=,.@-]+/)*([\w+=,.@-]+)")
LISTS_POLICIES = re.compile(r"\bAction=(ListPolicies|GetAccountAuthorizationDetails)\b")
DESCRIBES = re.compile(
    r"_?(id|arn|(\w+_)?(name|state|status)|deleted\w*|is_default|default_for_az)", re.IGNORECASE
)
adding_policies = threading.Lock()
caller = threading.local()


class BucketOwners(UserDict[str, tuple[str, str]]):
    """Gives each account its own bucket names, so that cases with one fixed name do not meet."""

    def __init__(self) -> None:
        self.by_account: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)

    @property
    def data(self) -> dict[str, tuple[str, str]]:  # type: ignore[override]
        return self.by_account[getattr(caller, "account", "")]


def follow_case_clock() -> None:
    """Adds the time that the caller's case has skipped to the time by which objects ripen and expire."""
    real_utcnow = utils.utcnow

    def utcnow() -> datetime.datetime:
        now: datetime.datetime = real_utcnow()
        return now + datetime.timedelta(milliseconds=getattr(caller, "skipped_ms", 0))

    # Modules that are imported later take the new function from `utils`.
    for module in list(sys.modules.values()):
        if vars(module).get("utcnow") is real_utcnow:
            vars(module)["utcnow"] = utcnow
    managed_state_model.datetime = SimpleNamespace(now=utcnow)


def keep_tags_of_renamed_users() -> None:
    """moto files a user's tags under its ARN, which changes with its name and its path."""
    real_update = iam.IAMBackend.update_user

    def update_user(backend: Any, user_name: str, *changes: str | None) -> None:
        user = backend.get_user(user_name)
        old_arn = user.arn
        real_update(backend, user_name, *changes)
        backend.tagger.tags[user.arn] = backend.tagger.tags.pop(old_arn, {})

    iam.IAMBackend.update_user = update_user


def delete_defaults_with_owners(models: Any) -> None:
    """moto keeps a VPC's default network ACL and a transit gateway's default route table after their owners."""
    real_delete, real_delete_gateway = models.EC2Backend.delete_vpc, models.EC2Backend.delete_transit_gateway

    def delete_transit_gateway(backend: Any, transit_gateway_id: str) -> Any:
        gateway = real_delete_gateway(backend, transit_gateway_id)
        for table in backend.transit_gateways_route_tables.values():
            if table.transit_gateway_id == transit_gateway_id and table.default_association_route_table:
                table.state = "deleted"
        return gateway

    def delete_vpc(backend: Any, vpc_id: str) -> Any:
        vpc = real_delete(backend, vpc_id)
        for acl in list(backend.network_acls.values()):
            if acl.vpc_id == vpc_id and acl.default:
                del backend.network_acls[acl.id]
        return vpc

    models.EC2Backend.delete_vpc = delete_vpc
    models.EC2Backend.delete_transit_gateway = delete_transit_gateway


def show_state_of_ipv6_blocks(models: Any) -> None:
    """moto nests the state of a subnet's IPv6 block one level too deep, and no waiter can read it."""
    subnet = models.subnets.Subnet
    real_blocks = subnet.ipv6_cidr_block_association_set.fget

    def blocks(own: Any) -> list[dict[str, Any]]:
        return [block | {"ipv6CidrBlockState": {"state": "associated"}} for block in real_blocks(own)]

    subnet.ipv6_cidr_block_association_set = property(blocks)


def update_deployments_with_services(models: Any) -> None:
    """moto leaves a service's deployment with the count and the task definition that the service was made with."""
    real_update = models.EC2ContainerServiceBackend.update_service

    def update_service(backend: Any, properties: dict[str, Any]) -> Any:
        service = real_update(backend, properties)
        for deployment in service.deployments[:1]:
            deployment["desiredCount"] = service.desired_count
            deployment["runningCount"] = service.running_count
            deployment["pendingCount"] = service.pending_count
            deployment["taskDefinition"] = service.task_definition
            deployment["networkConfiguration"] = service.network_configuration or None
        return service

    models.EC2ContainerServiceBackend.update_service = update_service


def put_type_in_balancer_arns(models: Any) -> None:
    """moto gives every load balancer the ARN of an application load balancer, and providers read the type from it."""
    real_create, real_arn = models.ELBv2Backend.create_load_balancer, models.make_arn_for_load_balancer

    def create_load_balancer(backend: Any, *names: Any, **settings: Any) -> Any:
        caller.balancer = {"network": "net", "gateway": "gwy"}.get(
            settings.get("loadbalancer_type", ""), "app"
        )
        return real_create(backend, *names, **settings)

    def make_arn(**parts: str) -> str:
        return str(real_arn(**parts)).replace("/app/", f"/{caller.balancer}/", 1)

    models.ELBv2Backend.create_load_balancer = create_load_balancer
    models.make_arn_for_load_balancer = make_arn


def tell_records_by_name_and_type(models: Any) -> None:
    """moto takes a DNS record for another that was made earlier with the same values, or that has the same set's id."""
    real_change = models.Route53Backend.change_resource_record_sets

    def identity(name: str, kind: str, set_id: str | None) -> tuple[str, str, str | None]:
        return name.rstrip("."), kind, set_id

    def change(backend: Any, zone_id: str, changes: list[dict[str, Any]]) -> None:
        zone = backend.get_hosted_zone(zone_id)
        by_key = {identity(held.name, held.type, held.set_identifier): held for held in zone.rrsets}
        deleted = []
        for item in changes:
            record = item["ResourceRecordSet"]
            key = identity(record["Name"], record["Type"], record.get("SetIdentifier"))
            if item["Action"] == "DELETE":
                deleted.append(by_key.pop(key, None))
            elif item["Action"] == "CREATE" and key in by_key:
                raise models.ResourceRecordAlreadyExists(name=key[0] + ".", _type=key[1])
        # The deletes are made here, and moto's own test for a repeated create is kept from seeing the creates.
        zone.delete_rrset = zone.delete_rrset_by_id = lambda _: None
        upserts = [item | {"Action": "UPSERT"} if item["Action"] == "CREATE" else item for item in changes]
        before = zone.rrsets
        zone.rrsets = [held for held in before if not any(held is gone for gone in deleted)]
        try:
            real_change(backend, zone_id, upserts)
        except Exception:
            zone.rrsets = before
            raise

    models.Route53Backend.change_resource_record_sets = change


def name_owners_of_pool_domains(models: Any) -> None:
    """moto gives a user pool's domain another account in every answer."""
    real_json = models.CognitoIdpUserPoolDomain.to_json

    def to_json(domain: Any, extended: bool = True) -> Any:
        return real_json(domain, extended) | ({"AWSAccountId": caller.account} if extended else {})

    models.CognitoIdpUserPoolDomain.to_json = to_json


# A service is imported by its first call, and mended before its next. Importing them all would slow every start.
MENDS = {
    "moto.cognitoidp.models": [name_owners_of_pool_domains],
    "moto.ec2.models": [delete_defaults_with_owners, show_state_of_ipv6_blocks],
    "moto.ecs.models": [update_deployments_with_services],
    "moto.elbv2.models": [put_type_in_balancer_arns],
    "moto.route53.models": [tell_records_by_name_and_type],
}
mending = threading.Lock()


def mend_imported_services() -> None:
    with mending:
        for name in [name for name in MENDS if name in sys.modules]:
            for mend in MENDS.pop(name):
                mend(importlib.import_module(name))


@functools.cache
def managed_policies() -> dict[str, Any]:
    policies: dict[str, Any] = json.loads(iam.aws_managed_policies_data)
    return policies


def add_managed_policies(account: str, request: str) -> None:
    """Gives an account those of AWS's policies that a request could need.

    Loading all of them into each account, as moto would, costs more than the rest of a case.
    """
    needed = MANAGED_POLICY.findall(request)
    if LISTS_POLICIES.search(request):
        needed += [("aws", name) for name in managed_policies()]
    for partition, name in needed:
        if name in managed_policies() and partition in iam.PARTITION_NAMES:
            backend = iam.iam_backends[account][partition]
            policy = iam.AWSManagedPolicy.from_data(name, account, partition, managed_policies()[name])
            with adding_policies:
                if backend.managed_policies.setdefault(policy.arn, policy) is policy:
                    backend.aws_managed_policies.append(policy)


def squashed(name: str) -> str:
    return name.replace("_", "").lower()


def holdings(account: str) -> list[str]:
    """One line for each object that can be reached from an account's back ends, with its state if it has one."""
    lines, seen = [], set()
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("moto.")]
    services = [
        it for module in modules for it in list(vars(module).values()) if issubclass(type(it), BackendDict)
    ]
    for service in {id(it): it for it in services if account in it.keys()}.values():  # noqa: SIM118
        for region, backend in list(dict.items(service[account])):
            pending = list(vars(backend).values())
            while pending:
                item = pending.pop()
                if id(item) in seen or isinstance(item, (BaseBackend, BackendDict, type)):
                    continue
                seen.add(id(item))
                if isinstance(item, dict):
                    pending += dict.values(item)
                elif isinstance(item, (list, set, tuple)):
                    pending += item
                if type(item).__module__.startswith("moto.") and hasattr(item, "__dict__"):
                    own = vars(item)
                    pending += own.values()
                    handles = {squashed(type(item).__name__ + ending) for ending in ("id", "arn")}
                    telling = [name for name in own if DESCRIBES.fullmatch(name) or squashed(name) in handles]
                    words = [str(own[name]) for name in telling if own[name]]
                    if isinstance(item, BaseModel) and not own.get("deletion_date"):
                        lines.append(" ".join([service.service_name, region, type(item).__name__, *words]))
    return lines


class Handler(MotoRequestHandler):
    """Keeps the connection open, which werkzeug's own handler never does."""

    protocol_version = "HTTP/1.1"

    def run_wsgi(self) -> None:
        environ = self.make_environ()
        body = self.rfile.read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)
        try:
            caller.account = self.headers.get("x-moto-account-id", "")
            caller.skipped_ms = int(self.headers.get("x-stackquake-skipped-ms", 0))
            mend_imported_services()
            add_managed_policies(caller.account, unquote_plus(self.path + " " + body.decode("latin-1")))
            if self.path == "/stackquake-holdings":
                status, content, fields = "200 OK", json.dumps(holdings(caller.account)).encode(), []
            else:
                chunks, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
                content, fields = b"".join(chunks), headers.to_wsgi_list()
        except Exception as error:  # noqa: BLE001
            # The harness reports the reason, and blames the sandbox.
            where = traceback.extract_tb(error.__traceback__)[-1].name
            reason = f"{type(error).__name__} in {where}: {error}"
            status, content, fields = "501 Not Implemented", reason.encode(), []
        if self.command != "HEAD":
            fields = [field for field in fields if field[0].lower() != "content-length"]
            fields.append(("Content-Length", str(len(content))))
        head = "".join(f"{name}: {value}\r\n" for name, value in fields)
        self.wfile.write(f"HTTP/1.1 {status}\r\n{head}\r\n".encode("latin-1", "replace") + content)


def main() -> None:
    logging.disable(logging.CRITICAL)
    application = DomainDispatcherApplication(create_backend_app)
    # moto works both of these out anew for every request.
    application.get_backend_for_host = functools.cache(application.get_backend_for_host)
    responses.method_names_from_class = functools.cache(responses.method_names_from_class)
    s3_backends.bucket_accounts = BucketOwners()
    follow_case_clock()
    keep_tags_of_renamed_users()
    # moto stores this attribute of a queue, and no call can read it.
    Queue.BASE_ATTRIBUTES.append("RedriveAllowPolicy")
    Queue.redrive_allow_policy = None
    gc.freeze()
    listener = socket.socket(fileno=0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ThreadedWSGIServer(*listener.getsockname(), application, Handler, fd=0).serve_forever()


if __name__ == "__main__":
    main()
