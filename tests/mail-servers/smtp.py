"""An SMTP server on aiosmtpd, behind TLS and a login. It writes each letter that it takes into a folder, as JSON."""

import argparse
import asyncio
import email
import email.policy
import json
import ssl
from pathlib import Path
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, Envelope


class Handler:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0

    async def handle_RCPT(self, _server: SMTP, _session: Any, envelope: Envelope, address: str, _options: Any) -> str:
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: SMTP, _session: Any, envelope: Envelope) -> str:
        letter: Any = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        taken = {
            "recipients": envelope.rcpt_tos,
            "headers": {name: str(value) for name, value in letter.items()},
            "body": letter.get_body().get_content(),
            "files": {part.get_filename(): part.get_payload(decode=True).decode() for part in letter.iter_attachments()},
        }
        self.count += 1
        (self.folder / "draft").write_text(json.dumps(taken))
        (self.folder / "draft").rename(self.folder / f"{self.count}.json")
        if envelope.rcpt_tos[0].startswith("slow@"):
            await asyncio.Event().wait()
        return "250 Queued"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", type=Path, help="the folder of server.pem and key.pem")
    parser.add_argument("folder", type=Path, help="gets the letters, and the two ports in the file `ports`")
    parser.add_argument("password")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(options.keys / "server.pem", options.keys / "key.pem")
    handler = Handler(options.folder)

    def check(_server: SMTP, _session: Any, _envelope: Envelope, _mechanism: str, given: Any) -> AuthResult:
        return AuthResult(success=(given.login, given.password) == (b"me", options.password.encode()), handled=False)

    def session(**settings: Any) -> SMTP:
        return SMTP(handler, hostname="mail.test", authenticator=check, auth_required=True, **settings)

    loop = asyncio.get_running_loop()
    servers = [
        await loop.create_server(lambda: session(auth_require_tls=False), "127.0.0.1", 0, ssl=tls),
        await loop.create_server(lambda: session(tls_context=tls, require_starttls=True), "127.0.0.1", 0),
    ]
    (options.folder / "ports").write_text(json.dumps([server.sockets[0].getsockname()[1] for server in servers]))
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
