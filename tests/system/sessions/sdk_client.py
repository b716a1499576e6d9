"""Drives `sidecard mcp lab` with the official SDK. Arguments: the sidecar's pid, and a file to create."""

import json
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client

TOOL = "execute_lab_code"
MODEL_PID, MARKER = int(sys.argv[1]), sys.argv[2]
kernel_pids = set()


async def check_introduction(session):
    assert (await session.initialize()).instructions == "Be careful."
    tool, *others = (await session.list_tools()).tools
    assert len(others) == 10
    assert tool.name == TOOL
    assert set(tool.inputSchema["properties"]) == {"code", "description", "timeout", "execution_session_id"}
    for text in ("A lab.", "add(a: int, b: int = 1) -> int", "async later(value)", "Asks the sidecar"):
        assert text in tool.description, tool.description


async def check_calls(session):
    code = "import os; model_pid(); os.getpid()"
    result = await session.call_tool(TOOL, {"code": code, "description": "ask"})
    content = result.structuredContent
    assert not result.isError and json.loads(result.content[0].text) == content, result
    assert content["description"] == "ask"
    assert content["tool_calls"][0]["result"] == {"pid": MODEL_PID}
    kernel_pids.add(content["stdout"])
    failed = await session.call_tool(TOOL, {"code": "broken('why')"})
    assert failed.isError and failed.structuredContent["error"] == "ValueError: why", failed


async def check_artifacts(session):
    result = await session.call_tool(TOOL, {"code": "with open('a b.csv', 'w') as file: file.write('1,2')"})
    (resource,) = (await session.list_resources()).resources
    assert str(resource.uri) == result.structuredContent["artifacts"][0]["uri"]
    assert (await session.read_resource(resource.uri)).contents[0].text == "1,2"


async def check_cancellation(session):
    code = f"kept = 42; open({MARKER!r}, 'w').close()\nwhile True: pass"
    request_id = session._request_id  # The SDK has no public way to learn it.
    async with anyio.create_task_group() as group:
        group.start_soon(session.call_tool, TOOL, {"code": code})
        while not os.path.exists(MARKER):
            await anyio.sleep(0.01)
        params = types.CancelledNotificationParams(requestId=request_id)
        await session.send_notification(types.ClientNotification(types.CancelledNotification(params=params)))
        group.cancel_scope.cancel()
    assert (await session.call_tool(TOOL, {"code": "kept"})).structuredContent["stdout"] == "42\n"


async def use_session(cancels):
    server = StdioServerParameters(command="sidecard", args=["mcp", "lab"])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await check_introduction(session)
        await check_calls(session)
        await check_artifacts(session)
        if cancels:
            await check_cancellation(session)


async def main():
    async with anyio.create_task_group() as group:
        for index in range(4):
            group.start_soon(use_session, index == 0)
    assert len(kernel_pids) == 4


anyio.run(main)
