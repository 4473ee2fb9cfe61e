"""Mends moto's models, where a fault cannot be put right in a response. Responses are patched in `patches.rs`."""

import functools
import importlib
import json
import re
import sys
import threading
from typing import Any

from cases import TableOfSpace, caller
from moto.iam import models as iam

MANAGED_POLICY = re.compile(r"arn:([\w-]+):iam::aws:policy/(?:[\w+=,.@-]+/)*([\w+=,.@-]+)")
LISTS_POLICIES = re.compile(r"\bAction=(ListPolicies|GetAccountAuthorizationDetails)\b")
adding_policies = threading.Lock()
# The word for the type of the load balancer that a thread is creating.
creating = threading.local()


def keep_tags_of_renamed_users(models: Any) -> None:
    """moto files a user's tags under its ARN, which changes with its name and its path."""
    real_update = models.IAMBackend.update_user

    def update_user(backend: Any, user_name: str, *changes: str | None) -> None:
        user = backend.get_user(user_name)
        old_arn = user.arn
        real_update(backend, user_name, *changes)
        backend.tagger.tags[user.arn] = backend.tagger.tags.pop(old_arn, {})

    models.IAMBackend.update_user = update_user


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
        creating.balancer = {"network": "net", "gateway": "gwy"}.get(
            settings.get("loadbalancer_type", ""), "app"
        )
        return real_create(backend, *names, **settings)

    def make_arn(**parts: str) -> str:
        return str(real_arn(**parts)).replace("/app/", f"/{creating.balancer}/", 1)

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


def show_redrive_allow_policies(models: Any) -> None:
    """moto stores this attribute of a queue, and no call can read it."""
    models.Queue.BASE_ATTRIBUTES.append("RedriveAllowPolicy")
    models.Queue.redrive_allow_policy = None


def load_images_when_needed(models: Any) -> None:
    """moto gives every account all of Amazon's images at once, which costs more than the rest of most cases."""
    backend_class = models.amis.AmiBackend

    def start(backend: Any) -> None:
        backend.deleted_amis = []

    def images(backend: Any) -> Any:
        backend.amis = {}
        backend._load_amis()
        return backend.amis

    backend_class.__init__ = start
    backend_class.amis = functools.cached_property(images)
    backend_class.amis.__set_name__(backend_class, "amis")


def keep_hub_settings_apart(models: Any) -> None:
    """moto files Security Hub's settings by organization, whose id the trials of one program share."""
    models.SecurityHubBackend._org_configs = TableOfSpace("settings of Security Hub")


# A service is imported by its first call, and mended then. Importing them all would slow every start.
MENDS = {
    "moto.cognitoidp.models": [name_owners_of_pool_domains],
    "moto.ec2.models": [delete_defaults_with_owners, show_state_of_ipv6_blocks, load_images_when_needed],
    "moto.ecs.models": [update_deployments_with_services],
    "moto.elbv2.models": [put_type_in_balancer_arns],
    "moto.iam.models": [keep_tags_of_renamed_users],
    "moto.route53.models": [tell_records_by_name_and_type],
    "moto.securityhub.models": [keep_hub_settings_apart],
    "moto.sqs.models": [show_redrive_allow_policies],
}


def mend_imported_services() -> None:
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
