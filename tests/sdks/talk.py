"""Has a vendor's own client make one call of a tool and get the answer: talk.py API BASE_URL [AUTH_URL].

It prints the call's arguments, the answer and the input tokens, as that client understood them.
"""

import json
import sys
from typing import Any

Heard = tuple[object, str, int]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
FUNCTION: Any = {"name": "read", "description": "Read a file.", "parameters": SCHEMA}
QUESTION = {"role": "user", "content": "What is in the note?"}


def completions(url: str) -> Heard:
    import openai

    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    messages: list[Any] = [QUESTION]

    def ask() -> Any:
        tools: Any = [{"type": "function", "function": FUNCTION}]
        usage: Any = {"include_usage": True}
        with client.chat.completions.stream(model="m", messages=messages, tools=tools, stream_options=usage) as stream:
            return stream.get_final_completion()

    call = ask().choices[0].message.tool_calls[0]
    function = {"name": call.function.name, "arguments": call.function.arguments}
    messages.append({"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "RESULT"})
    last = ask()
    return json.loads(call.function.arguments), last.choices[0].message.content, last.usage.prompt_tokens


def responses(url: str) -> Heard:
    import openai

    client: Any = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    items: list[Any] = [QUESTION]

    def ask() -> Any:
        tools = [{"type": "function", "strict": False, **FUNCTION}]
        sealed = ["reasoning.encrypted_content"]
        with client.responses.stream(model="m", input=items, tools=tools, store=False, include=sealed) as stream:
            return stream.get_final_response()

    output = ask().output
    items.extend(item.model_dump(exclude_none=True) for item in output)
    items.append({"type": "function_call_output", "call_id": output[-1].call_id, "output": "RESULT"})
    last = ask()
    return json.loads(output[-1].arguments), last.output_text, last.usage.input_tokens


def messages(url: str) -> Heard:
    import anthropic

    client: Any = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="key")
    history: list[Any] = [QUESTION]

    def ask() -> Any:
        tools = [{"name": "read", "input_schema": SCHEMA}]
        with client.messages.stream(model="m", max_tokens=100, messages=history, tools=tools) as stream:
            return stream.get_final_message()

    blocks = ask().content
    history.append({"role": "assistant", "content": blocks})
    result = {"type": "tool_result", "tool_use_id": blocks[-1].id, "content": "RESULT"}
    history.append({"role": "user", "content": [result]})
    last = ask()
    return blocks[-1].input, last.content[-1].text, last.usage.input_tokens


def ollama_chat(url: str) -> Heard:
    import ollama

    client: Any = ollama.Client(url.removesuffix("/v1"))
    history: list[Any] = [QUESTION]

    def ask() -> list[Any]:
        return list(client.chat("m", history, tools=[{"type": "function", "function": FUNCTION}], stream=True))

    reply = next(chunk.message for chunk in ask() if chunk.message.tool_calls)
    history.extend([reply, {"role": "tool", "tool_name": "read", "content": "RESULT"}])
    last = ask()
    text = "".join(chunk.message.content for chunk in last)
    return reply.tool_calls[0].function.arguments, text, last[-1].prompt_eval_count


def gigachat_chat(url: str, auth_url: str) -> Heard:
    import gigachat

    client: Any = gigachat.GigaChat(base_url=url, auth_url=auth_url, credentials="a2V5")
    picture = client.upload_file(("a.png", b"PNG", "image/png"))
    history: list[Any] = [{**QUESTION, "attachments": [picture.id_]}]

    def ask() -> list[Any]:
        return list(client.stream({"model": "m", "messages": history, "functions": [FUNCTION]}))

    call = ask()[-1].choices[0].delta.function_call
    history.append({"role": "assistant", "content": "", "function_call": call})
    history.append({"role": "function", "name": "read", "content": json.dumps({"result": "RESULT"})})
    last = ask()
    return call.arguments, "".join(chunk.choices[0].delta.content for chunk in last), last[-1].usage.prompt_tokens


CLIENTS: dict[str, Any] = {
    "openai-completions": completions,
    "openai-responses": responses,
    "anthropic-messages": messages,
    "ollama": ollama_chat,
    "gigachat": gigachat_chat,
}

if __name__ == "__main__":
    print(json.dumps(CLIENTS[sys.argv[1]](*sys.argv[2:])))
