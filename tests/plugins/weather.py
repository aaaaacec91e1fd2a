"""A plugin on the standard library alone, after docs/plugins.md.

It offers a tool, notes the last thing that it heard, and wakes the agent when a storm is mentioned.
"""

import hmac
import json
import os
import socket
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlparse

CORE = "agent-core"
TOOL = {
    "name": "weather",
    "description": "The weather in a city.",
    "effect": "readOnly",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


class Message(NamedTuple):
    subject: str
    reply: str | None
    headers: dict[str, str]
    payload: bytes


class Bus:
    """As much of a NATS client as a plugin needs. When the connection ends, so does the plugin; `up` restarts it."""

    def __init__(self, join: dict[str, Any]) -> None:
        self.name: str = join["name"]
        self.keys: dict[str, str] = join["keys"]
        url = urlparse(join["url"])
        self.socket = socket.create_connection((url.hostname, url.port or 4222))
        hello = {"user": self.name, "pass": join["password"], "headers": True, "verbose": False}
        self.socket.sendall(f"CONNECT {json.dumps(hello)}\r\n".encode())
        subjects = ["tool.{}.*", "notes.{}", "event.{}", "admin.{}.*", "core.changed", "_INBOX_{}.>"]
        for number, subject in enumerate(subjects):
            self.socket.sendall(f"SUB {subject.format(self.name)} {number}\r\n".encode())

    def proof(self, peer: str, sender: str, subject: str, payload: bytes) -> str:
        return hmac.new(self.keys[peer].encode(), f"{sender}\n{subject}\n".encode() + payload, "sha256").hexdigest()

    def is_proven(self, message: Message) -> bool:
        sender = message.headers.get("Llmagent-Sender", "")
        if sender != CORE and not (sender in self.keys and message.subject.startswith("admin.")):
            return False
        expected = self.proof(sender, sender, message.subject, message.payload)
        return hmac.compare_digest(expected.encode(), message.headers.get("Llmagent-Proof", "").encode())

    def ask(self, subject: str, value: object, topic: str) -> None:
        """The answer arrives as a message whose subject ends in `topic`."""
        payload = json.dumps(value).encode()
        proof = self.proof(CORE, self.name, subject, payload)
        head = f"NATS/1.0\r\nLlmagent-Format: 1\r\nLlmagent-Sender: {self.name}\r\nLlmagent-Proof: {proof}\r\n\r\n"
        line = f"HPUB {subject} _INBOX_{self.name}.{topic} {len(head)} {len(head) + len(payload)}\r\n"
        self.socket.sendall((line + head).encode() + payload + b"\r\n")

    def reply(self, message: Message, answer: object) -> None:
        if message.reply:
            payload = json.dumps(answer)
            self.socket.sendall(f"PUB {message.reply} {len(payload)}\r\n{payload}\r\n".encode())

    def messages(self) -> Iterator[Message]:
        stream = self.socket.makefile("rb")
        for line in stream:
            verb, *words = line.decode().split()
            if verb == "PING":
                self.socket.sendall(b"PONG\r\n")
            elif verb in ("MSG", "HMSG"):
                data = stream.read(int(words.pop()) + 2)[:-2]
                head = int(words.pop()) if verb == "HMSG" else 0
                headers = dict(each.split(": ", 1) for each in data[:head].decode().splitlines() if ": " in each)
                yield Message(words[0], words[2] if len(words) > 2 else None, headers, data[head:])


class Weather:
    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.instance = uuid.uuid4().hex
        self.started = datetime.now(UTC).isoformat()
        self.config: dict[str, Any] = {}
        self.ready = False
        self.heard = ""

    def run(self) -> None:
        name = self.bus.name
        self.bus.ask(f"config.{name}", {}, "config")
        for message in self.bus.messages():
            if message.subject == "core.changed":
                self.bus.ask(f"config.{name}", {}, "config")
            elif message.subject == f"_INBOX_{name}.config":
                self.config = json.loads(message.payload)["ok"]["config"]
                offer = {"instance": self.instance, "tools": [TOOL], "notes": True, "events": ["message"]}
                self.bus.ask(f"announce.{name}", offer, "announced")
            elif message.subject == f"_INBOX_{name}.announced":
                self.ready = json.loads(message.payload) == {"ok": []}
            elif self.bus.is_proven(message):
                self.bus.reply(message, {"ok": self.answer(message.subject, json.loads(message.payload))})
                if message.subject == f"admin.{name}.restart":
                    raise SystemExit(75)

    def answer(self, subject: str, request: dict[str, Any]) -> object:
        match subject.split("."):
            case ["tool", _, "call"]:
                city, person = request["arguments"]["city"], request["scope"]["person"]
                return {"text": f"{self.config.get('sky', 'Sun')} in {city}, {person}."}
            case ["notes", _]:
                return [{"text": f"The weather plugin last heard: {self.heard}"}] if self.heard else []
            case ["event", _]:
                for event in request["events"]:
                    self.hear(event)
            case ["admin", _, "health"]:
                return {"name": self.bus.name, "pid": os.getpid(), "ready": self.ready, "startedAt": self.started}
        return None

    def hear(self, event: dict[str, Any]) -> None:
        if event["kind"] != "message" or event["fromAgent"]:
            return
        self.heard = event["text"]
        if "storm" in self.heard:
            wake = {"type": "wake", "id": f"storm-{event['id']}", "name": "storm", "text": "Warn me of the storm."}
            self.bus.ask(f"inbox.{self.bus.name}.wake", wake, "stored")


if __name__ == "__main__":
    Weather(Bus(json.loads(Path(os.environ["LLMAGENT_JOIN"]).read_text()))).run()
