"""A small WSGI application: /count answers with the number of words in the request's body."""

from wsgiref.types import StartResponse, WSGIEnvironment

print("loaded")


def app(request: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    if request["PATH_INFO"] == "/health":
        status, body = "200 OK", "ok"
    elif request["PATH_INFO"] == "/count":
        status, body = "200 OK", str(len(request["wsgi.input"].read().split()))
    else:
        status, body = "404 Not Found", "no such path"
    start_response(status, [("Content-Type", "text/plain")])
    return [f"{body}\n".encode()]
