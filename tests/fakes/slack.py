"""Slack's Web API and its Socket Mode WebSocket, on one loopback port."""

import base64
import hashlib
import itertools
import json
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

OWNER, STRANGER, BOT = "UOWNER", "USTRANGER", "UBOT"
CHANNEL, OTHER_CHANNEL, DIRECT = "CEVAL", "COTHER", "DOWNER"
BOT_TOKEN, APP_TOKEN = "xoxb-fake", "xapp-fake"
PAGE = 5  # small, so that every test pages
_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10


def until(condition, seconds=30):
    """Waits for another thread or process. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return result


def text_of(message):
    return "\n".join(it["text"]["text"] for it in message["blocks"] if it["type"] == "section")


def buttons_of(message):
    rows = [it["elements"] for it in message["blocks"] if it["type"] == "actions"]
    return [button["value"] for row in rows for button in row]


class FakeSlack:
    def __init__(self):
        self.messages = []
        self.calls = []
        """Each as (method, arguments, when)."""
        self.acknowledged = set()
        self.faults = {}
        """By method, what its next calls meet: an error code, 429, or `lose` for a lost answer."""
        self.members = {CHANNEL: [OWNER, STRANGER, BOT], OTHER_CHANNEL: [OWNER, STRANGER]}
        self.scopes = None
        self.silent = False
        self.sockets = []
        self._ids = itertools.count(1)
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.slack = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.environment = {
            "SAI_SLACK_URL": f"http://{self.address}",
            "SAI_SLACK_BOT_TOKEN": BOT_TOKEN,
            "SAI_SLACK_APP_TOKEN": APP_TOKEN,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def posts(self):
        return [it for it in self.messages if it["user"] == BOT]

    def post_with(self, words):
        return until(lambda: next((it for it in self.posts if words in text_of(it)), None))

    def write(self, text, user=OWNER, channel=CHANNEL, thread=None, **more):
        message = self._add(channel, thread, user=user, text=text, **more)
        self.send(self.event(message))
        return message

    def react(self, post, name, user=OWNER, send=True):
        post.setdefault("reactions", []).append({"name": name, "users": [user]})
        item = {"type": "message", "channel": post["channel"], "ts": post["ts"]}
        event = {"type": "reaction_added", "user": user, "reaction": name, "item": item}
        envelope = self.event({**event, "event_ts": self._ts()})
        if send:
            self.send(envelope)
        return envelope

    def press(self, post, value, user=OWNER):
        assert value in buttons_of(post)
        action = {"type": "button", "action_id": "say-0", "value": value, "action_ts": self._ts()}
        payload = {
            "type": "block_actions",
            "team": {"id": "TTEAM"},
            "user": {"id": user},
            "channel": {"id": post["channel"]},
            "message": post,
            "actions": [{**action, "block_id": "b"}],
        }
        self.send({"type": "interactive", "payload": payload})

    def event(self, event):
        payload = {"type": "event_callback", "team_id": "TTEAM", "event": dict(event)}
        return {"type": "events_api", "payload": {**payload, "event_id": f"Ev{next(self._ids)}"}}

    def send(self, envelope, retry=0):
        """Returns once the client has acknowledged it."""
        if not self.silent:
            id = f"envelope-{next(self._ids)}"
            self.push({**envelope, "envelope_id": id, "retry_attempt": retry})
            until(lambda: id in self.acknowledged)

    def push(self, frame):
        until(lambda: self.sockets)[-1].send_frame(_TEXT, json.dumps(frame).encode())

    def answer(self, method, token, given):
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            return {"error": "invalid_auth"}
        is_outside = BOT not in self.members.get(given.get("channel"), [BOT])
        if is_outside and method != "conversations.members":
            return {"error": "not_in_channel"}
        return getattr(self, method.replace(".", "_"))(given)

    def auth_test(self, given):
        return {"user": "sai", "user_id": BOT, "bot_id": "BBOT", "team": "Test", "team_id": "TTEAM"}

    def apps_connections_open(self, given):
        return {"url": f"ws://{self.address}/link?ticket={next(self._ids)}"}

    def users_info(self, given):
        if given["user"] not in (OWNER, STRANGER, BOT):
            return {"error": "user_not_found"}
        return {"user": {"name": given["user"][1:].lower(), "is_bot": given["user"] == BOT}}

    def conversations_open(self, given):
        return {"channel": {"id": DIRECT}}

    def conversations_list(self, given):
        names = {OTHER_CHANNEL: "other", CHANNEL: "sai-eval"}
        return _page("channels", [{"id": id, "name": name} for id, name in names.items()], given)

    def conversations_members(self, given):
        return _page("members", self.members[given["channel"]], given)

    def conversations_history(self, given):
        found = [it for it in self._since(given) if it.get("thread_ts", it["ts"]) == it["ts"]]
        return _page("messages", found[::-1], given)

    def conversations_replies(self, given):
        found = [it for it in self._since(given) if it.get("thread_ts") == given["ts"]]
        return _page("messages", found, given)

    def chat_postMessage(self, given):
        if not _within_limits(given["blocks"]):
            return {"error": "invalid_blocks"}
        fields = {"user": BOT, "bot_id": "BBOT", "text": given["text"], "blocks": given["blocks"]}
        message = self._add(given["channel"], given.get("thread_ts"), **fields)
        return {"channel": given["channel"], "ts": message["ts"]}

    def _since(self, given):
        inside = [it for it in self.messages if it["channel"] == given["channel"]]
        return [it for it in inside if float(it["ts"]) > float(given["oldest"])]

    def _add(self, channel, thread, **fields):
        with self._lock:
            message = {"type": "message", "channel": channel, "ts": self._ts(), **fields}
            for parent in (it for it in self.messages if it["ts"] == thread):
                message["thread_ts"] = thread
                parent.update(thread_ts=thread, latest_reply=message["ts"])
            self.messages.append(message)
        return message

    def _ts(self):
        return f"{time.time() + next(self._ids) / 1e6:.6f}"


def _page(name, rows, given):
    start = int(given.get("cursor") or 0)
    cursor = str(start + PAGE) if start + PAGE < len(rows) else ""
    return {name: rows[start : start + PAGE], "response_metadata": {"next_cursor": cursor}}


def _within_limits(blocks):
    sections = [it["text"]["text"] for it in blocks if it["type"] == "section"]
    rows = [it["elements"] for it in blocks if it["type"] == "actions"]
    return (
        0 < len(blocks) <= 50
        and all(0 < len(text) <= 3000 for text in sections)
        and all(0 < len(row) <= 25 for row in rows)
        and all(0 < len(button["text"]["text"]) <= 75 for row in rows for button in row)
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        slack, url = self.server.slack, urlsplit(self.path)
        method = url.path.removeprefix("/api/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_json = "json" in self.headers.get("Content-Type", "") and body
        given = json.loads(body) if is_json else dict(parse_qsl(f"{url.query}&{body}"))
        slack.calls.append((method, given, time.monotonic()))
        fault = (slack.faults.get(method) or [None]).pop(0)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = {"error": "ratelimited" if fault == 429 else fault}
        if fault in (None, "lose"):
            with slack._lock:
                answer = slack.answer(method, token, given)
        self.close_connection = True
        if fault == "lose":
            return
        content = json.dumps({"ok": "error" not in answer, **answer}).encode()
        self.send_response(429 if fault == 429 else 200)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        headers |= {"Retry-After": 1} if fault == 429 else {}
        headers |= {"x-oauth-scopes": slack.scopes} if slack.scopes else {}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        if self.path.startswith("/api/"):
            return self.do_POST()
        slack, self.close_connection, self._sending = self.server.slack, True, threading.Lock()
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_header("Sec-WebSocket-Accept", accept)
        self.end_headers()
        self.send_frame(_TEXT, b'{"type": "hello"}')
        slack.sockets.append(self)
        with suppress(OSError, ValueError):
            while (frame := self._read_frame())[0] != _CLOSE:
                if frame[0] == _PING:
                    self.send_frame(_PONG, frame[1])
                elif frame[0] == _TEXT:
                    slack.acknowledged.add(json.loads(frame[1])["envelope_id"])
        slack.sockets.remove(self)
        return None

    def send_frame(self, opcode, payload):
        size = len(payload)
        length = bytes([size]) if size < 126 else struct.pack("!BH", 126, size)
        with self._sending:
            self.wfile.write(bytes([0x80 | opcode]) + length + payload)

    def _read_frame(self):
        first, second = self.rfile.read(2)
        size = second & 0x7F
        if size >= 126:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8))
        mask = itertools.cycle(self.rfile.read(4))
        return first & 0x0F, bytes(byte ^ next(mask) for byte in self.rfile.read(size))
