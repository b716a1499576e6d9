"""A stand-in for a model: holds as many MiB as its argument says, and answers every GET."""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

weights = b"w" * (int(sys.argv[1]) << 20)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = f"process {os.getpid()} holds {len(weights) >> 20} MiB\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


address = (os.environ["SIDECAR_HOST"], int(os.environ["SIDECAR_PORT"]))
ThreadingHTTPServer(address, Handler).serve_forever()
