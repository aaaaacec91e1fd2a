"""Relays IMAP to a real server, and refuses each search by text or sender, as some hosted servers do."""

import argparse
import asyncio
import json
import re
import ssl
from pathlib import Path


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", type=Path, help="the folder of ca.pem, server.pem and key.pem")
    parser.add_argument("folder", type=Path, help="gets the port, in the file `ports`")
    parser.add_argument("port", type=int, help="of the real server")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    inward = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    inward.load_cert_chain(options.keys / "server.pem", options.keys / "key.pem")
    outward = ssl.create_default_context(cafile=options.keys / "ca.pem")
    # The throwaway certificates lack extensions that newer Pythons ask for.
    outward.verify_flags &= ~ssl.VERIFY_X509_STRICT

    async def relay(commands: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, server = await asyncio.open_connection("127.0.0.1", options.port, ssl=outward)

        async def pass_replies() -> None:
            while data := await replies.read(65536):
                client.write(data)

        passing = asyncio.create_task(pass_replies())
        async for line in commands:
            if search := re.match(rb"(\S+) UID SEARCH .* (TEXT|FROM) ", line):
                client.write(search[1] + b" NO [CANNOT] Unsupported search criterion\r\n")
            else:
                server.write(line)
        passing.cancel()
        server.close()

    listener = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=inward)
    (options.folder / "ports").write_text(json.dumps([listener.sockets[0].getsockname()[1]]))
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
