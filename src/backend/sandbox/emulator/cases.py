"""Gives each case its own objects, its own clock and its own source of randomness.

moto files objects by account. The trials of one program share an account's id, so objects are filed here by *space*,
which is a name that only one case has.
"""

import datetime
import functools
import random
import sys
import threading
import time
import uuid
from collections import UserDict, defaultdict
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from moto.core.base_backend import AccountSpecificBackend, BackendDict
from moto.core.common_models import BaseModel
from moto.moto_api._internal import mock_random
from moto.s3.models import s3_backends


class Caller(threading.local):
    """What the harness has said of the call that this thread serves."""

    def __init__(self) -> None:
        self.account = ""
        self.space = ""
        self.seconds_ahead = 0.0
        # A seeded account gives each call a time and a seed.
        self.time: float | None = None
        self.seed: str | None = None
        self.random = random.Random()

    def read(self, headers: Any) -> None:
        self.account = headers.get("x-moto-account-id", "")
        self.space = headers.get("x-stackquake-space", self.account)
        self.seconds_ahead = int(headers.get("x-stackquake-skipped-ms", 0)) / 1000
        seconds = headers.get("x-stackquake-time")
        self.time = None if seconds is None else float(seconds)
        self.seed = headers.get("x-stackquake-seed")
        self.reseed()

    def reseed(self) -> None:
        self.random.seed(self.seed)

    def now(self) -> float:
        return time.time() + self.seconds_ahead if self.time is None else self.time


caller = Caller()
# For each space, the contents of each table that moto would share among all its accounts.
tables_by_space: dict[str, dict[Any, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))


def free_space() -> None:
    tables_by_space.pop(caller.space, None)


class TableOfSpace(UserDict[str, Any]):
    """Stands for one of moto's shared tables, and has other contents in each space."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        return tables_by_space[caller.space][self.name]


def keep_spaces_apart() -> None:
    """Makes each service's table of accounts stand for the table in the caller's space."""

    def in_space(name: str) -> Callable[..., Any]:
        return lambda service, *arguments: getattr(tables_by_space[caller.space][service], name)(*arguments)

    def backends_of(service: Any, account: str) -> Any:
        service._create_account_specific_backend(account)
        return tables_by_space[caller.space][service][account]

    for name in ["__contains__", "__iter__", "__len__", "__setitem__", "get", "items", "keys", "values"]:
        setattr(BackendDict, name, in_space(name))
    BackendDict.__getitem__ = backends_of
    # moto tests a service for truth before it compares two, and a table that is empty in this space must pass.
    BackendDict.__bool__ = lambda _: True
    # Two cases may give their buckets one fixed name.
    s3_backends.bucket_accounts = TableOfSpace("owners of buckets")

    # moto keeps every object that it has ever made for its dashboard, and every account in its cache of regions.
    BaseModel.__new__ = lambda kind, *_, **__: object.__new__(kind)
    regions_of = functools.cache(
        functools.partial(AccountSpecificBackend._generate_regions.__wrapped__, None)
    )
    AccountSpecificBackend._generate_regions = lambda _, service_name: regions_of(service_name)


def pass_caller_to_threads() -> None:
    """Makes a thread that moto starts, such as a table's export, work in the space of the call that started it."""
    start = threading.Thread.start

    def start_for_caller(thread: threading.Thread) -> None:
        starter, run = vars(caller).copy(), thread.run

        def run_for_caller() -> None:
            vars(caller).update(starter, random=random.Random(starter["seed"]))
            run()

        thread.run = run_for_caller  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_for_caller  # type: ignore[method-assign, assignment]


class AnyDatetime(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, datetime.datetime)


class CaseDatetime(datetime.datetime, metaclass=AnyDatetime):
    """Stands for `datetime` in moto's modules. It makes ordinary values, and tells the time of the caller's case."""

    def __new__(cls, *parts: Any, **named: Any) -> Any:
        return datetime.datetime(*parts, **named)

    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> Any:
        return datetime.datetime.fromtimestamp(caller.now(), tz)


def with_members(module: Any, **members: Any) -> SimpleNamespace:
    return SimpleNamespace(**vars(module) | members)


# What moto's modules get in place of each source of time or of randomness that they import, by the source's identity.
STAND_INS = {
    id(datetime): with_members(datetime, datetime=CaseDatetime),
    id(datetime.datetime): CaseDatetime,
    id(time): with_members(time, time=caller.now),
    id(random): mock_random,
    id(uuid): with_members(uuid, uuid4=mock_random.uuid4),
    id(uuid.uuid4): mock_random.uuid4,
}
# The ids that these modules draw tell moto's own tables apart, and must never repeat.
UNSEEDED_MODULES = {"moto.core.base_backend"}
redirected = set(UNSEEDED_MODULES)


def new_modules() -> Iterator[Any]:
    for name, module in list(sys.modules.items()):
        is_whole = not getattr(getattr(module, "__spec__", None), "_initializing", False)
        if name.startswith("moto.") and name not in redirected and is_whole:
            redirected.add(name)
            yield module


def redirect_new_modules() -> None:
    """Makes the modules that have been imported since the last time follow the caller's clock and seed."""
    for module in new_modules():
        members = vars(module)
        members.update({name: STAND_INS[id(it)] for name, it in members.items() if id(it) in STAND_INS})


def draw_from_caller() -> None:
    """Every method of moto's generator is built on these two."""
    mock_random.random = lambda: caller.random.random()
    mock_random.getrandbits = lambda count: caller.random.getrandbits(count)
