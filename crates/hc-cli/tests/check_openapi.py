"""Holds the traffic of an imitation against its service's published OpenAPI description.

Usage: check_openapi.py DESCRIPTION TRAFFIC
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator

Json = Any

# Any route may give these, and the description lists them only for some.
GENERAL_STATUSES = {301, 304, 401, 403, 404, 410}


def with_nullable_types(schema: Json) -> Json:
    """OpenAPI 3.0 has `nullable: true` where JSON Schema has a type `null`."""
    if isinstance(schema, list):
        return [with_nullable_types(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    converted = {key: with_nullable_types(value) for key, value in schema.items()}
    return {"anyOf": [{"type": "null"}, converted]} if schema.get("nullable") is True else converted


class Description:
    def __init__(self, document: Json) -> None:
        self.document = with_nullable_types(document)
        # `issues/comments` must be tried before `issues/{number}`.
        self.routes = sorted(self.document["paths"], key=lambda route: route.count("{"))

    def resolve(self, item: Json) -> Json:
        if "$ref" not in item:
            return item
        _, _, kind, name = item["$ref"].split("/")
        return self.document["components"][kind][name]

    def mistakes(self, what: str, value: Json, schema: Json) -> Iterator[str]:
        validator = Draft4Validator({"allOf": [schema], "components": self.document["components"]})
        for error in validator.iter_errors(value):
            yield f"{what} at {error.json_path}: {error.message[-200:]}"

    def operation(self, method: str, path: str) -> Json:
        # GitHub's own links and redirects name a repository by its id, which the description leaves out.
        path = re.sub(r"^/repositories/\d+", "/repos/owner/name", path.removeprefix("/api/v3"))
        path = re.sub(r"^/ex/jira/[^/]+", "", path)
        for route in self.routes:
            if re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", route), path) and method in self.document["paths"][route]:
                return self.document["paths"][route][method]
        return None

    def check_query(self, operation: Json, query: list[list[str]]) -> Iterator[str]:
        parameters = [self.resolve(parameter) for parameter in operation.get("parameters", [])]
        schemas = {parameter["name"]: parameter["schema"] for parameter in parameters if parameter["in"] == "query"}
        for name, text in query:
            if name in schemas:
                kind = schemas[name].get("type")
                value = json.loads(text) if kind in {"integer", "boolean"} else text
                value = text.split(",") if kind == "array" else value
                yield from self.mistakes(f"the parameter {name}", value, schemas[name])
            # This one comes only from GitHub's own links.
            elif name != "after":
                yield f"there is no parameter {name}"

    def check_body(self, operation: Json, body: Json) -> Iterator[str]:
        if "requestBody" not in operation:
            yield from ["it takes no body"] if body is not None else []
            return
        if body is None and not operation["requestBody"].get("required"):
            return
        schema = self.resolve(operation["requestBody"]["content"]["application/json"]["schema"])
        yield from self.mistakes("the request", body, schema)
        # The description lets any further key pass, and so would let a misspelt one.
        forms = schema.get("anyOf", schema.get("oneOf", [schema]))
        known = {key for form in forms for key in form.get("properties", {})}
        yield from (f"the request has no key {key}" for key in body if key not in known)

    def check(self, exchange: Json) -> Iterator[str]:
        operation = self.operation(exchange["method"].lower(), exchange["path"])
        if operation is None:
            yield "there is no such route"
            return
        yield from self.check_query(operation, exchange["query"])
        yield from self.check_body(operation, exchange["body"])
        response = operation["responses"].get(str(exchange["status"]))
        if response is None:
            yield from [] if exchange["status"] in GENERAL_STATUSES else [f"it never answers {exchange['status']}"]
        elif exchange["answer"] is not None:
            schema = self.resolve(response).get("content", {}).get("application/json", {}).get("schema", {})
            yield from self.mistakes("the answer", exchange["answer"], schema)


def main(description_file: str, traffic_file: str) -> int:
    description = Description(json.loads(Path(description_file).read_text()))
    exchanges = [json.loads(line) for line in Path(traffic_file).read_text().split("\n") if line]
    # GraphQL has a check of its own.
    exchanges = [exchange for exchange in exchanges if not exchange["path"].endswith("/graphql")]
    mistakes = {
        f"{exchange['method']} {re.sub(r'[0-9]+', 'N', exchange['path'])}: {mistake}"
        for exchange in exchanges
        for mistake in description.check(exchange)
    }
    print(*sorted(mistakes), sep="\n")
    writes = sum(exchange["method"] != "GET" for exchange in exchanges)
    print(f"{len(exchanges)} distinct exchanges in {traffic_file}, {writes} of them writes: {len(mistakes)} mistakes")
    return 1 if mistakes or not writes else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
