"""The official MCP SDK's client, which calls `hardcopy mcp` and prints what it has seen as JSON."""

import asyncio
import json
import os
import sys

import jsonschema
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

CALLS = [
    ("query", {"cypher": "MATCH (i:github.Issue) RETURN i.title"}),
    ("query", {"cypher": "MATCH (i RETURN i"}),
    ("comment", {"node": "web#1", "text": "Hello"}),
]


async def main(mode: str) -> None:
    server = StdioServerParameters(command=os.environ["HARDCOPY"], args=["mcp", "--allow=comment"], env={**os.environ})
    async with Client(server, mode=mode) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        for schema in schemas.values():
            jsonschema.Draft202012Validator.check_schema(schema)
        results = []
        for name, arguments in CALLS:
            jsonschema.validate(arguments, schemas[name])
            results.append(await client.call_tool(name, arguments))
        seen = {
            "version": client.protocol_version,
            "tools": list(schemas),
            "errors": [result.is_error for result in results],
            "texts": [block.text for result in results for block in result.content if isinstance(block, TextContent)],
        }
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
