"""A web server whose reply tells what it was sent. The path chooses the kind of reply."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ECHOED = ["Authorization", "Content-Type", "X-Till"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self) -> None:
        """`/STATUS/KIND` has that status, and a redirect leads to `/200/json`."""
        status, kind = self.path.partition("?")[0].split("/")[1:3]
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name: self.headers[name] for name in ECHOED}
        told = {"method": self.command, "path": self.path, "body": sent, "headers": headers}
        body = json.dumps(told | {"shop": "Köln"}, ensure_ascii=False)
        content_type, encoded = {
            "json": ("application/json", body.encode()),
            "latin": ("text/plain; charset=ISO-8859-1", body.encode("latin-1")),
            "yaml": ("application/yaml", b"a: [1, b]"),
            "chunked": ("text/html", body.encode()),
        }[kind]
        self.send_response_only(int(status))
        self.send_header("content-type", content_type)
        self.send_header("Location", "../200/json")
        if kind == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            parts = [encoded[:9], encoded[9:], b""]
            encoded = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
        else:
            self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PUT = do_DELETE = answer


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening", flush=True)
    server.serve_forever()
