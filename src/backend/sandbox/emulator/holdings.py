"""Lists the objects that the caller's account holds, from moto's own memory."""

import re
import sys

from moto.core.base_backend import BackendDict, BaseBackend
from moto.core.common_models import BaseModel

DESCRIBES = re.compile(
    r"_?(id|arn|(\w+_)?(name|state|status)|deleted\w*|is_default|default_for_az)", re.IGNORECASE
)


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
