"""A slack_sdk app, pointed at a fake: it answers a message with a button and a file, and a press with an edit."""

import sys
import threading
from typing import Any

from slack_sdk import WebClient
from slack_sdk.models.blocks import ActionsBlock, ButtonElement, RichTextBlock, RichTextElementParts
from slack_sdk.models.blocks import RichTextSectionElement as Section
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse


def answer(web: WebClient, event: dict[str, Any]) -> None:
    name = web.users_info(user=event["user"])["user"]["real_name"]
    words = RichTextElementParts.Text(text=f"{name}: {event['text']}", style=RichTextElementParts.TextStyle(bold=True))
    buttons = ActionsBlock(elements=[ButtonElement(text="Yes", value="yes", action_id="yes")])
    blocks = [RichTextBlock(elements=[Section(elements=[words])]), buttons]
    web.chat_postMessage(channel=event["channel"], thread_ts=event.get("thread_ts"), text="an answer", blocks=blocks)
    web.files_upload_v2(channel=event["channel"], thread_ts=event.get("thread_ts"), filename="a.txt", content="abc")


def take(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    client.send_socket_mode_response(SocketModeResponse(envelope_id=request.envelope_id))
    payload, event = request.payload, request.payload.get("event", {})
    if request.type == "interactive":
        text = f"{payload['user']['id']} pressed"
        client.web_client.chat_update(channel=payload["channel"]["id"], ts=payload["message"]["ts"], text=text)
    elif "user" in event and "bot_id" not in event:
        answer(client.web_client, event)


def main(url: str, bot_token: str, app_token: str) -> None:
    client = SocketModeClient(app_token=app_token, web_client=WebClient(token=bot_token, base_url=f"{url}/api/"))
    client.socket_mode_request_listeners.append(take)
    client.connect()
    print("slack_sdk is ready", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
