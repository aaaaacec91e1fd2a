"""A discord.py bot, pointed at a fake: it answers each message with a button and a file, and each press with an edit."""

import io
import sys

import discord
import yarl


class Choice(discord.ui.View):
    def __init__(self) -> None:
        super().__init__()
        button: discord.ui.Button[Choice] = discord.ui.Button(label="Yes", custom_id="yes")
        button.callback = self.pressed  # type: ignore[method-assign]
        self.add_item(button)

    async def pressed(self, interaction: discord.Interaction) -> None:
        await interaction.response.defer()
        if interaction.message:
            await interaction.message.edit(content=f"{interaction.user.id} pressed", view=None)


class Bot(discord.Client):
    async def on_ready(self) -> None:
        print("discord.py is ready", flush=True)

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot:
            return
        files = [(await file.read()).decode() for file in message.attachments]
        parent = message.channel.parent_id if isinstance(message.channel, discord.Thread) else None
        guild = message.guild.id if message.guild else None
        async with message.channel.typing():
            await message.reply(f"**{message.content}** {guild} {parent} {' '.join(files)}", view=Choice())
            await message.channel.send(file=discord.File(io.BytesIO(b"abc"), "a.txt"))


def main(url: str, token: str) -> None:
    discord.http.Route.BASE = f"{url}/api/v10"
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(url.replace("http", "ws"))
    intents = discord.Intents.default()
    intents.message_content = True
    Bot(intents=intents, guild_ready_timeout=0.1).run(token)


if __name__ == "__main__":
    main(*sys.argv[1:])
