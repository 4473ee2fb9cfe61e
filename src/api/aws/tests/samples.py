"""Seeded values for botocore's shapes, and their form in stackquake."""

import base64
import io
import random
from datetime import UTC, datetime
from typing import Any

AWKWARD = ["a b", "é√", "x&y=z", '<p>"q"\'', "50%+", "a/b:c", "?#"]


def sample(shape: Any, rng: random.Random, depth: int = 0, plain: bool = False) -> Any:
    """A value that every protocol can carry. `plain` keeps it fit for a header or a host name."""
    traits = shape.serialization
    location = traits.get("location")
    plain = plain or location in ("header", "headers") or "hostLabel" in traits
    match shape.type_name:
        case "structure" if shape.is_document_type:
            return {"any": [1, "two", {"three": True}]}
        case "structure":
            return structure(shape, rng, depth)
        case "list":
            count = rng.choice([1, 2]) if depth < 6 else 0
            return [sample(shape.member, rng, depth + 1, plain) for _ in range(count)]
        case "map":
            count = rng.choice([1, 2]) if depth < 6 else 0
            return {f"key{n}": sample(shape.value, rng, depth + 1, plain) for n in range(count)}
        case "boolean":
            return rng.random() < 0.5
        case "integer" | "long":
            return 200 if location == "statusCode" else rng.randrange(-5, 100_000)
        case "float" | "double":
            return rng.randrange(1000) + 0.25
        case "timestamp":
            return datetime.fromtimestamp(rng.randrange(2_000_000_000), UTC)
        case "blob":
            return rng.choice([b"\xff\x00" + rng.randbytes(5), b"some text"])
    if traits.get("jsonvalue") and location == "header":
        return [rng.randrange(100)]
    return f"s{rng.randrange(1000)}" + ("" if plain else rng.choice(AWKWARD))


def structure(shape: Any, rng: random.Random, depth: int) -> dict[str, Any]:
    def wanted(name: str, member: Any) -> bool:
        traits = member.serialization
        describes_body = traits.get("name", "").lower() in ("content-length", "content-type")
        if describes_body or traits.get("location") == "statusCode":
            # An answer has these whether or not its value does.
            return True
        always = name in shape.required_members or member.metadata.get("idempotencyToken")
        return bool(always) or rng.random() < 0.8 - 0.15 * depth

    if shape.is_tagged_union:
        # The first member of a recursive union is its way out.
        names = list(shape.members)
        names = [rng.choice(names)] if names and depth < 6 else names[:1]
    else:
        names = [name for name, member in shape.members.items() if wanted(name, member)]
    return {name: sample(shape.members[name], rng, depth + 1) for name in names}


def shown(shape: Any, value: Any, is_body: bool = False) -> Any:
    """A value of botocore's as stackquake writes it."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, io.BytesIO):
        value = value.read()
    if isinstance(value, bytes):
        code = base64.b64encode(value).decode()
        if not is_body:
            return code
        return value.decode() if value.isascii() else f"base64:{code}"
    match shape.type_name:
        case "structure" if not shape.is_document_type:
            payload = shape.serialization.get("payload")
            return {k: shown(shape.members[k], v, k == payload) for k, v in value.items()}
        case "list":
            return [shown(shape.member, item) for item in value]
        case "map":
            return {key: shown(shape.value, item) for key, item in value.items()}
        case "string" if isinstance(value, list):
            return str(value)
    return value


def pruned(value: Any) -> Any:
    """What a form can carry of a value: it has no way to write an empty structure."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := pruned(item)) != {}}
    if isinstance(value, list) and value:
        return [kept for item in value if (kept := pruned(item)) != {}] or {}
    return value
