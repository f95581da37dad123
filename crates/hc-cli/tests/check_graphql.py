"""Holds the GraphQL traffic of an imitation against its service's published schema.

Each query must be valid. It is then run over the answer that it got, which must come out whole and unchanged.

Usage: check_graphql.py SCHEMA TRAFFIC
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphql import (
    GraphQLResolveInfo,
    GraphQLSchema,
    build_schema,
    execute_sync,
    parse,
    validate,
)


def read_field(parent: dict[str, Any], info: "GraphQLResolveInfo[None]", **_arguments: Any) -> Any:
    return parent[str(info.path.key)]


def read_type(value: dict[str, Any], *_context: Any) -> str:
    """The one query that does not ask for the type of an object asks for a commit."""
    return str(value.get("__typename", "Commit"))


def mistakes(schema: GraphQLSchema, exchange: dict[str, Any]) -> Iterator[str]:
    query = parse(exchange["body"]["query"])
    yield from (error.message for error in validate(schema, query))
    answer = exchange["answer"]["data"]
    # A mutation that fails in Linear has none.
    if answer is None:
        return
    variables = exchange["body"]["variables"]
    result = execute_sync(
        schema, query, answer, variable_values=variables, field_resolver=read_field, type_resolver=read_type
    )
    yield from (f"{error.path}: {error.message}" for error in result.errors or [])
    if result.data != answer:
        yield f"the answer is not in the form that the query asks for: {json.dumps(answer)[:200]}"


def main(schema_file: str, traffic_file: str) -> int:
    schema = build_schema(Path(schema_file).read_text(), assume_valid=True)
    exchanges = [json.loads(line) for line in Path(traffic_file).read_text().split("\n") if line]
    # A request that is refused as a whole, as for a rate limit, has no data.
    queries = [it for it in exchanges if it["path"].endswith("/graphql") and "data" in it["answer"]]
    found = {mistake for exchange in queries for mistake in mistakes(schema, exchange)}
    print(*sorted(found), sep="\n")
    print(f"{len(queries)} distinct GraphQL exchanges: {len(found)} mistakes")
    return 1 if found or not queries else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
