"""An MCP server on the official SDK, with a tool for each thing that a client has to cope with."""

import argparse
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from authority import Authority
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND, CallToolResult, ImageContent, TextContent
from starlette.responses import Response

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PAGE = 7


def add_tools(server: MCPServer[Any], marks: Path) -> None:
    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool(name="notes.найти")
    def find(words: str) -> CallToolResult:
        """Find notes."""
        summary = TextContent(type="text", text=f"One note on {words}.")
        return CallToolResult(content=[summary], structured_content={"ids": [41]})

    @server.tool()
    def picture(count: int = 1) -> CallToolResult:
        """Draw pixels."""
        return CallToolResult(content=[ImageContent(type="image", data=PIXEL, mime_type="image/png")] * count)

    @server.tool()
    def fail() -> str:
        """Fail."""
        raise ToolError("the printer is on fire")

    @server.tool()
    def flood(letters: int = 2_500_000) -> str:
        """Say four bytes for each letter: two as text, and two as structured content."""
        return "ж" * letters

    @server.tool()
    async def wait() -> None:
        """Wait until cancelled."""
        with (marks / "waiting").open("a") as file:
            file.write(f"{os.getpid()}\n")
        try:
            await anyio.sleep_forever()
        finally:
            (marks / "cancelled").touch()

    @server.tool()
    async def grow(ctx: Context[Any, Any]) -> str:
        """Gain a tool."""
        server.add_tool(lambda: "new here", name="grown", description="Appeared later.")
        if ctx.protocol_version == "2026-07-28":
            await ctx.notify_tools_changed()
        else:
            await ctx.session.send_tool_list_changed()
        return "grown"

    @server.tool()
    def surroundings(ctx: Context[Any, Any]) -> dict[str, str]:
        """Show the variables and the request's headers."""
        return {**os.environ, **(ctx.headers or {})}

    @server.tool()
    def spawn() -> int:
        """Start a helper that ignores SIGTERM."""
        return subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"], stdin=subprocess.DEVNULL).pid


def add_resources(server: MCPServer[Any]) -> None:
    @server.resource("shed://stock", description="What is in the shed.")
    def stock() -> str:
        return "Seven rakes"

    @server.resource("shed://shelves/{number}")
    def shelf(number: str) -> str:
        return f"Shelf {number} is empty"


def with_refusals(app: Any, marks: Path) -> Any:
    """Answers the next POSTs as the file `refusals` lists: a status and a JSON body on each line."""

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        script = marks / "refusals"
        lines = script.read_text().splitlines() if scope.get("method") == "POST" and script.exists() else []
        if lines:
            script.write_text("\n".join(lines[1:]))
            status, body = lines[0].split(" ", 1)
            await Response(body, int(status), {"Retry-After": "0"}, "application/json")(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve


def add_filler(server: MCPServer[Any], number: int) -> None:
    def report(account: str, year: int = 2026, tags: list[str] | None = None) -> str:
        return f"report {number} on {account}, {year}, {tags}"

    about = f"Build report {number} for an account, with totals by month and a comparison with the year before."
    server.add_tool(report, name=f"report_{number}", description=about)


async def paged(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    result = await call_next(ctx)
    if ctx.method != "tools/list" or not isinstance(result, dict):
        return result
    start = int((ctx.params or {}).get("cursor") or 0)
    more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(result["tools"]) else {}
    return {**result, "tools": result["tools"][start : start + PAGE], **more}


async def handshake_only(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    if ctx.method == "server/discover":
        raise MCPError(METHOD_NOT_FOUND, "Method not found")
    return await call_next(ctx)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transport", choices=["stdio", "streamable-http", "sse"])
    parser.add_argument("marks", type=Path, help="a folder for the files by which tests see what happened")
    parser.add_argument("--handshake", action="store_true", help="refuse the stateless revision")
    parser.add_argument("--reports", type=int, default=0, help="offer this many filler tools instead")
    parser.add_argument("--shed", action="store_true", help="also have instructions and resources")
    parser.add_argument("--oauth", action="store_true")
    parser.add_argument("--origin", help="how clients name this server, if not by its loopback address")
    options = parser.parse_args()
    options.marks.mkdir(parents=True, exist_ok=True)

    settings: dict[str, Any] = {"middleware": [paged, handshake_only] if options.handshake else [paged]}
    if options.transport != "stdio":
        # A restarted server comes back on its old port.
        port_file = options.marks / "port"
        listener = socket.create_server(("127.0.0.1", int(port_file.read_text()) if port_file.exists() else 0))
        port = listener.getsockname()[1]
        if options.oauth:
            origin = options.origin or f"http://127.0.0.1:{port}"
            settings |= Authority(options.marks).settings(origin, "sse" if options.transport == "sse" else "mcp")
    instructions = "Oil the hinge first." if options.shed else None
    server: MCPServer[Any] = MCPServer("stories", instructions=instructions, log_level="WARNING", **settings)
    if options.shed:
        add_resources(server)
    if not options.reports:
        add_tools(server, options.marks)
    for number in range(options.reports):
        add_filler(server, number)

    if options.transport == "stdio":
        sys.stdout.buffer.write(b'Welcome!\n\xff\xfe\n{"level": "info"}\n')
        sys.stdout.flush()
        server.run()
    else:
        # As a loopback server, the SDK takes no other name in the Host header.
        host = options.origin.split("//")[1] if options.origin else "127.0.0.1"
        app = server.sse_app(host=host) if options.transport == "sse" else server.streamable_http_app(host=host)
        port_file.write_text(str(port))
        (options.marks / "listening").touch()
        uvicorn.Server(uvicorn.Config(with_refusals(app, options.marks), log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
