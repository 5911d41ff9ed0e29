"""Checks of a service's OpenAPI document, and of its answers against that."""

import jsonschema


def untyped_routes(document):
    """The routes whose answer on success is described as anything at all, or not described."""
    untyped = []
    for route, operation in _operations(document):
        status, answer = min(operation["responses"].items())
        schema = answer.get("content", {}).get("application/json", {}).get("schema", {"json": 0})
        is_anything = not schema or schema.get("additionalProperties") is True
        if status != "204" and ("content" not in answer or is_anything):
            untyped.append(route)
    return untyped


def check_answers(http, values, **query):
    """Hold each JSON answer of a GET to its schema, and allow no key that the schema lacks.

    `values` fill the paths. Returns the routes that gave no answer to check.
    """
    document, unanswered = http.get("/openapi.json").json(), []
    for schema in document["components"]["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False
    for route, operation in _operations(document):
        method, path = route.split()
        content = min(operation["responses"].items())[1].get("content", {})
        if method != "GET" or "application/json" not in content:
            continue
        reply = http.get(path.format_map(values), params=query)
        assert not reply.is_server_error or reply.status_code == 503, route
        if reply.is_success:
            schema = content["application/json"]["schema"] | {"components": document["components"]}
            jsonschema.validate(reply.json(), schema)
        else:
            unanswered.append(route)
    return unanswered


def _operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation
