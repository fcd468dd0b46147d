"""Brave's web search endpoint, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

KEY = "brave-fake-0123456789"


class FakeBrave(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.queries = []
        self.status = 200
        self.body = {}
        self.environment = {
            "BRAVE_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "BRAVE_API_KEY": KEY,
        }

    def finds(self, text):
        result = {"title": "A page", "url": "https://example.com/page", "description": text}
        self.body = {"web": {"results": [result]}}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        (query,) = parse_qs(url.query)["q"]
        self.server.queries.append(query)
        status = self.server.status
        if url.path != "/res/v1/web/search":
            status = 404
        elif self.headers["X-Subscription-Token"] != KEY:
            status = 401
        elif len(query) > 400 or len(query.split()) > 50:
            status = 422
        body = json.dumps(self.server.body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
