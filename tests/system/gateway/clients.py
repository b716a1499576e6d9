"""Clients that curl cannot play, such as slow ones and crowds. Each scene prints what it saw."""

import http.client
import json
import select
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor

scene, port, trusted, alice, bob = sys.argv[1:]
address = ("127.0.0.1", int(port))
context = ssl.create_default_context(cafile=trusted)


def connect():
    return http.client.HTTPSConnection("localhost", address[1], context=context, timeout=50)


def status(connection, token):
    """405 shows that the token and the connection were accepted."""
    connection.request("GET", "/mcp", headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    response.read()
    return response.status


def is_closed(sock):
    try:
        return sock.recv(1) == b""
    except OSError as error:
        return not isinstance(error, TimeoutError)


def drip():
    dripping = connect()
    dripping.connect()
    dripping.sock.sendall(b"GET /health HTTP/1.1\r\nX-Slow: ")
    try:
        for _ in range(100):
            dripping.sock.sendall(b"x")
            select.select([], [], [], 0.5)
    except OSError:
        print("dripping closed")


def slow():
    kept = connect()
    status(kept, alice)
    silent = socket.create_connection(address, timeout=50)
    with ThreadPoolExecutor() as apart:  # OpenSSL's error would stick to this thread's next call.
        apart.submit(drip).result()
    print("silent closed" if is_closed(silent) else "silent open")
    print("kept", status(kept, alice))


def strangers():
    kept = connect()
    status(kept, alice)
    neighbour = socket.create_connection(address, timeout=50, source_address=("127.0.0.2", 0))
    crowd = [socket.create_connection(address, 50, ("127.0.0.3", 0)) for _ in range(100)]
    print("newcomer", status(connect(), bob), "kept", status(kept, alice))
    print("crowd closed", sum(is_closed(sock) for sock in crowd[:90]))
    print("neighbour", "closed" if select.select([neighbour], [], [], 0)[0] else "open")


def greedy():
    held = [connect() for _ in range(6)]
    print("alice", *(status(connection, alice) for connection in held))
    print("bob", status(connect(), bob))


def hoarding():
    """Unfinished messages count against their owner's memory."""
    size = 8 << 20
    headers = {"Content-Type": "application/json", "Content-Length": str(size)}
    as_alice = {**headers, "Authorization": f"Bearer {alice}"}
    held = [connect() for _ in range(12)]
    for connection in held:
        try:
            connection.request("POST", "/mcp", body=b" " * (size - 1), headers=as_alice)
        except OSError:
            pass
    other = connect()
    other.request("POST", "/mcp", body=b" " * size, headers={**headers, "Authorization": f"Bearer {bob}"})
    print("bob", other.getresponse().status)


def ask(token, method, name, params):
    """Sends a stateless request, and leaves its answer unread."""
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    headers.update({"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method, "Mcp-Name": name})
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    connection = connect()
    connection.request("POST", "/mcp", body=body, headers=headers)
    return connection


def unread_answers():
    def execute(token, code):
        tool = "execute_lab_code"
        connection = ask(token, "tools/call", tool, {"name": tool, "arguments": {"code": code}})
        return json.loads(json.load(connection.getresponse())["result"]["content"][0]["text"])

    uri = execute(alice, "open('large', 'wb').write(b'\\xff' * 7_000_000)")["artifacts"][0]["uri"]
    connections = [ask(alice, "resources/read", uri, {"uri": uri}) for _ in range(12)]
    unread = [connection.getresponse() for connection in connections]
    print("held", sum(response.length for response in unread) <= 64 << 20)
    print("bob", execute(bob, "pass")["success"])


def deaf_while_sending():
    connection = connect()
    connection.request("PUT", "/sessions/a/files/b", body=bytes(20 << 20))
    print(connection.getresponse().status)


def two_lengths():
    connection = connect()
    connection.connect()
    connection.sock.sendall(
        b"POST /health HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"0\r\n\r\n"
        b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"
    )
    answers = connection.sock.makefile("rb").read()
    print(answers.split()[1].decode(), answers.count(b"HTTP/1.1 "))


def across_reload():
    kept = connect()
    print(status(kept, alice), flush=True)
    sock = kept.sock
    sys.stdin.readline()
    print(status(kept, alice), "same" if kept.sock is sock else "new")


globals()[scene]()
