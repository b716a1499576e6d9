"""The Python SDK, connected to URL with TOKEN. It answers each line [METHOD, PARAMS] with a line of JSON."""

import json
import sys

import anyio
import httpx
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client


async def main(url, token):
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    async with http, streamable_http_client(url, http_client=http) as (incoming, outgoing, _):
        async with ClientSession(incoming, outgoing) as session:
            await session.initialize()
            methods = {
                "listTools": session.list_tools,
                "callTool": session.call_tool,
                "readResource": session.read_resource,
            }
            async for line in anyio.wrap_file(sys.stdin):
                method, params = json.loads(line)
                try:
                    answer = (await methods[method](**params)).model_dump(mode="json", exclude_none=True)
                except McpError as error:
                    answer = {"refused": str(error)}
                print(json.dumps(answer), flush=True)


anyio.run(main, *sys.argv[1:])
