"""Calls the console with OpenAI's own package, and prints what each call gave."""

import json
import sys

import openai
from openai.types.chat import ChatCompletionMessageParam


def said(text: str) -> list[ChatCompletionMessageParam]:
    return [{"role": "user", "content": text}]


def failure(client: openai.OpenAI, model: str, stream: bool) -> str:
    try:
        client.chat.completions.create(model=model, messages=said("Hi"), stream=stream)
    except openai.APIStatusError as error:
        return f"{type(error).__name__} {error.code}"
    return "none"


client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2])
plain = client.chat.completions.create(model="main", messages=said("Меня зовут Оля"), user="olga", temperature=0.2)
chunks = list(
    client.chat.completions.create(
        model="main", messages=said("Кто я?"), user="olga", stream=True, stream_options={"include_usage": True}
    )
)
pieces = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices and chunk.choices[0].delta.content]
with client.chat.completions.stream(model="main", messages=said("А теперь?")) as stream:
    gathered = stream.get_final_completion()
results = {
    "models": [model.id for model in client.models.list()],
    "plain": [plain.choices[0].message.content, plain.usage and plain.usage.total_tokens],
    "streamed": ["".join(pieces), len(pieces) > 1, chunks[-1].usage and chunks[-1].usage.completion_tokens],
    "gathered": gathered.choices[0].message.content,
    "failures": [
        failure(client, "gpt-4o", False),
        failure(client, "thrifty", False),
        failure(client, "thrifty", True),
        failure(client.with_options(api_key="wrong"), "main", False),
    ],
}
print(json.dumps(results))
