"""Notices reach each kind of receiver as plain text, and no address leaks."""

import asyncio
import logging
from contextlib import asynccontextmanager

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack

from remem.errors import UserError
from remem.settings.gateway import NotifySettings
from remem.settings.listing import as_json, as_toml
from remem_cli.doctor.checks import _send_a_notification
from remem_gateway.notifications.channels import Undelivered, open_channels
from remem_gateway.notifications.notices import Notice
from remem_gateway.notifications.notifier import QUEUE_LENGTH, Notifier
from tests.support.bots import make_settings, until
from tests.support.processes import free_port
from tests.support.receivers import Chats, mail_server
from tests.support.servers import served

TOKEN = "hush" * 6
DISCORD_ID = "1" * 18
HOSTILE = "@everyone <!channel> <@123> <b>bold</b> & more"
HALT = Notice("halt", 0, HOSTILE)


@pytest.fixture
def chats(monkeypatch):
    chats = Chats()
    with served(chats.app) as chats.url:
        monkeypatch.setattr(NotifyDiscord, "notify_url", f"{chats.url}/discord")
        monkeypatch.setattr(NotifySlack, "webhook_url", f"{chats.url}/slack")
        chats.ntfy = f"{chats.url.replace('http', 'ntfy')}/{TOKEN}?mode=private"
        yield chats


async def send(**settings):
    (channel,) = open_channels(NotifySettings(**settings))
    await channel.send(HALT, HOSTILE)


@asynccontextmanager
async def delivering(notifier):
    task = asyncio.create_task(notifier.run())
    yield
    task.cancel()


@pytest.mark.parametrize(
    "address", [f"discord://{DISCORD_ID}/{TOKEN}", f"https://discord.com/api/webhooks/{DISCORD_ID}/{TOKEN}"]
)
async def test_discord_takes_a_notice_and_nobody_is_mentioned(chats, address):
    await send(urls=[address])
    ((path, body),) = chats.posts
    assert path == f"/discord/{DISCORD_ID}/{TOKEN}"
    assert "everyone" in body["content"]
    assert "@everyone" not in body["content"]
    assert "<@123>" not in body["content"]


async def test_slack_gets_its_control_characters_escaped(chats):
    await send(urls=[f"slack://T000/B000/{TOKEN}"])
    ((path, body),) = chats.posts
    assert path == f"/slack/T000/B000/{TOKEN}"
    assert "&lt;!channel&gt;" in str(body)
    assert "<" not in str(body)


async def test_ntfy_gets_a_title_and_the_text(chats):
    await send(urls=[chats.ntfy])
    ((_, body),) = chats.posts
    assert (body["topic"], body["title"]) == (TOKEN, "ReMem Trader: a limit was reached")
    assert body["message"].endswith("<b>bold</b> & more")


async def test_a_mail_shows_markup_as_text():
    with mail_server() as server:
        await send(urls=[f"mailto://127.0.0.1:{server.port}?from=bot@example.org&to=me@example.org"])
    (mail,) = server.mails
    assert (mail["To"], mail["Subject"]) == ("me@example.org", "ReMem Trader: a limit was reached")
    assert mail.get_content_type() == "text/plain"
    assert "<b>bold</b> & more" in mail.get_content()


async def test_a_refusal_is_named_by_its_status_and_no_log_line_holds_the_address(chats, caplog):
    caplog.set_level(logging.INFO)
    chats.refusals.append(403)
    with pytest.raises(Undelivered, match=r"^HTTP 403$"):
        await send(urls=[chats.ntfy])
    assert TOKEN not in "".join(record.getMessage() for record in caplog.records if record.name != "apprise")
    assert not logging.getLogger("apprise").propagate


def test_an_unknown_address_is_refused_by_its_place_in_the_list():
    with pytest.raises(UserError, match=r"Address 2 of notify\.urls") as refusal:
        open_channels(NotifySettings(urls=["ntfy://127.0.0.1/topic", f"discrod://1/{TOKEN}"]))
    assert TOKEN not in str(refusal.value)


def test_addresses_are_secrets_and_may_hold_commas():
    urls = [f"mailto://127.0.0.1?to=a@example.org,b@example.org&pass={TOKEN}", f"ntfy://127.0.0.1/{TOKEN}"]
    settings = make_settings({"notify.urls": ", ".join(urls)})
    assert set(urls) <= set(settings.secrets())
    assert TOKEN not in as_toml(settings) + as_json(settings)


async def test_a_busy_receiver_is_tried_again_and_one_that_refuses_is_shown_as_degraded(chats):
    notifier = Notifier(NotifySettings(webhook_url=chats.url), first_pause_s=0.001)
    async with delivering(notifier):
        chats.refusals.extend([429, 503, 500])
        notifier.tell(Notice("halt", 0, "first"))
        await until(lambda: chats.posts and not notifier.degraded())
        chats.refusals.append(404)
        notifier.tell(Notice("halt", 0, "second"))
        assert await until(notifier.degraded) == [
            "Notifications by webhook are not getting through (HTTP 404)."
        ]
        notifier.tell(Notice("halt", 0, "third"))
        await until(lambda: len(chats.posts) == 2)
    assert [text.split()[-1] for text in chats.texts()] == ["first", "third"]


async def test_a_halt_overtakes_a_flood_of_fills(chats):
    notifier = Notifier(NotifySettings(webhook_url=chats.url))
    for kind in ["fill"] * QUEUE_LENGTH + ["halt"] + ["fill"] * QUEUE_LENGTH:
        notifier.tell(Notice(kind, 0, kind))
    async with delivering(notifier):
        await until(lambda: chats.posts)
    assert chats.posts[0][1]["kind"] == "halt"


async def test_doctor_sends_a_test_and_names_the_channel_that_fails(chats):
    values = {"notify.urls": [chats.ntfy], "notify.webhook_url": f"http://127.0.0.1:{free_port()}/{TOKEN}"}
    level, text = await _send_a_notification(make_settings(values), None)
    assert level == "FAULT"
    assert text.startswith("webhook did not take it (no answer, or a refusal). Check")
    assert "this is a test" in chats.posts[0][1]["message"]
