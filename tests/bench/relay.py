"""The least that a bot can be: it passes each Telegram message to the model and sends the answer, and stores nothing."""

import json
import sys
import threading
import urllib.request
from typing import Any


def post(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def answer(bot: str, model: str, message: dict[str, Any]) -> None:
    reply = post(
        f"{model}/chat/completions", {"model": "model", "messages": [{"role": "user", "content": message["text"]}]}
    )
    post(f"{bot}/sendMessage", {"chat_id": message["chat"]["id"], "text": reply["choices"][0]["message"]["content"]})


def main(bot: str, model: str) -> None:
    offset = 0
    while True:
        for update in post(f"{bot}/getUpdates", {"offset": offset, "timeout": 30})["result"]:
            offset = update["update_id"] + 1
            threading.Thread(target=answer, args=(bot, model, update["message"])).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
