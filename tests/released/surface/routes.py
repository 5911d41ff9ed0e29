"""A running service's HTTP routes: their parameters, the role that each needs, and its answer."""

import csv

import httpx

from tests.released.surface.json_fields import fields_of

_LIMITS = (
    *("default", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("maxLength", "maxItems"),
)


def describe(service, pages):
    http = service.daemon.http
    openapi = service.daemon.get("/openapi.json")
    operations = [
        (method.upper(), path, operation)
        for path, methods in openapi["paths"].items()
        for method, operation in methods.items()
    ]
    # All reading comes first, since a probe for a role may change what the service would answer.
    for method, path, _ in operations:
        if method == "GET":
            with http.stream(method, _filled(path)) as reply:
                if reply.is_success:
                    kind = reply.headers["content-type"].partition(";")[0]
                    yield f"GET {path} gives {kind}", {}
                    if kind == "application/json" and reply.read():
                        yield from fields_of(f"GET {path} gives", [reply.json()])
                    if kind == "text/csv" and reply.read():
                        yield from _columns(f"GET {path} gives", reply.text)
    for page in (*pages, "/openapi.json"):
        status = http.get(page).status_code
        yield f"GET {page}", {"role": _least_role(service, "GET", page), "status": status}
    for method, path, operation in operations:
        route = f"{method} {path}"
        status = min(operation["responses"])
        yield route, {"role": _least_role(service, method, _filled(path)), "status": status}
        for parameter in operation.get("parameters", ()):
            name = f"{route} takes {parameter['in']}.{parameter['name']}"
            yield from _inputs(openapi, name, parameter["schema"], parameter["required"])
        for kind, content in operation.get("requestBody", {}).get("content", {}).items():
            required = operation["requestBody"].get("required", False)
            yield from _inputs(openapi, f"{route} takes {kind}", content["schema"], required)


def _filled(path):
    """Board 1 and the first product exist. Any other name need not."""
    values = {"{board_id}": "1", "{name}": "default"}
    return "/".join(values.get(part, "1" if "{" in part else part) for part in path.split("/"))


def _columns(prefix, text):
    for number, name in enumerate(next(csv.reader(text.lstrip("\ufeff").splitlines()))):
        yield f"{prefix} column {name}", {"place": number}


def _least_role(service, method, path):
    callers = {"anyone": {}}
    callers |= {
        role: {"Authorization": f"Bearer {token}"} for role, token in service.tokens.items()
    }
    with httpx.Client(base_url=service.daemon.http.base_url, timeout=60, trust_env=False) as http:
        for role, headers in callers.items():
            with http.stream(method, path, headers=headers) as reply:
                if reply.status_code not in (401, 403):
                    return role
    return "nobody"


def _inputs(openapi, name, schema, required):
    limits = dict(schema)
    for option in schema.get("anyOf", [schema]):
        if "$ref" in option:
            option = openapi["components"]["schemas"][option["$ref"].rpartition("/")[2]]
        if option.get("type") != "null":
            limits = option | limits
    aspects = {key: limits[key] for key in _LIMITS if key in limits}
    yield name, {"type": limits.get("type"), "required": required, **aspects}
    for field, inner in limits.get("properties", {}).items():
        yield from _inputs(openapi, f"{name}.{field}", inner, field in limits.get("required", ()))
    if "items" in limits:
        yield from _inputs(openapi, f"{name}[]", limits["items"], False)
