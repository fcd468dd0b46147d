"""Drafts, sending and Calendar for `FakeGoogle`, over REST and MCP."""

import base64
from email.message import EmailMessage

from tests.fakes.gmail import GoogleError
from tests.fakes.gmail_mcp import McpApi
from tests.fakes.gmail_rest import RestApi, checked


def extend(google):
    google.events = []
    google.rest, google.mcp = _Rest(google), _Mcp(google)
    return google


class _Rest(RestApi):
    def answer(self, verb, target, body, scopes):
        if not target.startswith("/calendar/"):
            return super().answer(verb, target, body, scopes)
        _, arguments = checked(verb, target, body, scopes, "calendar", "v3")
        assert arguments["singleEvents"] == "true", "a recurring event would show its first date"
        self.google.called("events.list")
        return 200, _page(self.google.events, "items", arguments.get("pageToken", "0"))

    def drafts_create(self, body, **_):
        return {"id": f"r{self._add(body['message'], 'DRAFT')}"}

    def drafts_get(self, id, **_):
        if "DRAFT" not in self.gmail.message(id[1:]).labels:
            raise GoogleError(404, "Requested entity was not found.", "notFound")
        return {"id": id}

    def drafts_list(self, q, **_):
        return {"drafts": [{"id": f"r{it.id}"} for it in self.gmail.search(f"in:draft {q}")]}

    def messages_send(self, body, **_):
        return {"id": self._add(body, "SENT")}

    def _add(self, message, label):
        raw = base64.urlsafe_b64decode(message["raw"])
        return self.gmail.deliver(raw, [label], thread=message["threadId"])


class _Mcp(McpApi):
    def __init__(self, google):
        super().__init__(google)
        self.scopes["create_draft"] = ("gmail.compose", "gmail.drafts.create")
        self.scopes["list_events"] = ("calendar.events.readonly",)

    def create_draft(self, to, subject, body, replyToMessageId):
        original, draft = self.gmail.message(replyToMessageId), EmailMessage()
        draft["To"], draft["Subject"] = ", ".join(to), subject
        draft["In-Reply-To"] = original.parsed["Message-ID"]
        draft.set_content(body)
        id = self.gmail.deliver(draft.as_bytes(), ["DRAFT"], thread=original.thread)
        return {"id": f"r{id}", "threadId": original.thread}

    def list_events(self, calendarId, startTime, endTime, orderBy, pageToken="0"):
        def spelled(value):
            is_day = isinstance(value, dict) and "date" in value
            return {"date": f"{value['date']}T00:00:00Z"} if is_day else value

        events = [{key: spelled(value) for key, value in it.items()} for it in self.google.events]
        return _page(events, "events", pageToken)


def _page(entries, name, token):
    start = int(token)
    more = {"nextPageToken": str(start + 2)} if start + 2 < len(entries) else {}
    return {name: entries[start : start + 2], **more} if entries else {}
