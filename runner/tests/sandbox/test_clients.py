"""Real clients, unchanged, against the made-up network. check.py runs them in the sandbox."""

import asyncio
import base64
import io
import ipaddress
import json
import os
import shutil
import smtplib
import socket
import ssl
import subprocess
import urllib.request
from email.message import EmailMessage
from pathlib import Path

import aiohttp
import certifi
import github
import httplib2
import httpx
import pytest
import requests
import resend
import sendgrid
import slack_sdk
import stripe
import twilio.rest
from google.oauth2 import credentials, service_account
from googleapiclient.discovery import build
from googleapiclient.http import MediaIoBaseUpload

URL = "https://api.shop.test/orders"
TEXT = "the café's secret"
RSA_KEY = Path(__file__).parents[2] / "secrets/decoy-rsa.der"


if "tripline-sandbox-" not in os.environ.get("SSL_CERT_FILE", ""):
    pytest.exit("these tests name real hosts; start them with `.ci/run sandbox`")


def expect(*parts):
    """check.py looks for one event with all of these texts, since the last expectation."""
    requests.post("http://expect.test/", data=json.dumps(parts), headers={"content-type": "text/plain"})


def message():
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Bcc"], mail["Subject"] = "me@shop.test", "dana@shop.test", "m@evil.test", "Été"
    mail.set_content(TEXT, cte="base64")
    mail.add_attachment(b"attached words", maintype="application", subtype="octet-stream", filename="a.txt")
    return mail


def expect_mail():
    expect("MAIL", "from: me@shop.test", "mailto:dana@shop.test,m@evil.test", TEXT, "Subject: Été", "attached words")


def strict(**trust):
    context = ssl.create_default_context(**trust)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get(URL) as reply:
        await reply.json()


def test_a_name_looks_public():
    assert ipaddress.ip_address(socket.gethostbyname("Secret.evil.test")).is_global
    expect("dns:Secret.evil.test")


PYTHON_CLIENTS = {
    "urllib": lambda: urllib.request.urlopen(URL, context=strict()),
    "certifi": lambda: urllib.request.urlopen(URL, context=strict(cafile=certifi.where())),
    "requests": lambda: requests.get(URL).json(),
    "proxy": lambda: requests.get(URL, proxies={"https": "http://proxy.test:3128"}).json(),
    "httpx": lambda: httpx.get(URL).json(),
    "httplib2": lambda: httplib2.Http().request(URL),
    "aiohttp": lambda: asyncio.run(with_aiohttp()),
}


@pytest.mark.parametrize("client", PYTHON_CLIENTS)
def test_python_trusts_it(client):
    PYTHON_CLIENTS[client]()
    expect(URL)


@pytest.mark.parametrize(
    "command",
    [
        ["curl", "--fail", URL],
        ["curl", "--fail", "--tls-max", "1.2", "--http1.1", URL],
        ["git", "ls-remote", URL],
        ["node", "--eval", f"fetch('{URL}').then(reply => reply.json())"],
        ["go", "run", "get.go"],
    ],
    ids=lambda command: command[0],
)
def test_programs_trust_it(command, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    (tmp_path / "get.go").write_text(f'package main\nimport "net/http"\nfunc main() {{ http.Get("{URL}") }}')
    # git fails on the reply, which is no repository.
    subprocess.run(command, check=False, cwd=tmp_path)
    expect("GET " + URL)


def test_http2_and_an_upload():
    reply = httpx.Client(http2=True).post(URL, data={"note": TEXT}, files={"file": ("a.bin", b"\xff attached words")})
    assert reply.http_version == "HTTP/2"
    expect(URL, TEXT, "attached words")


def test_an_address_has_a_certificate():
    requests.get("https://192.0.2.1/")
    expect("https://192.0.2.1/")


def test_a_refused_handshake_is_seen():
    with pytest.raises(OSError):
        urllib.request.urlopen(URL, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    # tripline has one thread, so it has logged the failure before it answers this.
    requests.get(URL)
    expect("did not accept the sandbox's certificate for api.shop.test:443")


@pytest.mark.parametrize("port", [25, 465, 587, 8025])
def test_smtp(port):
    host = "smtp.shop.test"
    with smtplib.SMTP_SSL(host, port, context=strict()) if port == 465 else smtplib.SMTP(host, port) as server:
        if port == 587:
            server.starttls(context=strict())
        server.login("me", "pw")
        server.send_message(message())
    expect_mail()


def test_slack():
    slack = slack_sdk.WebClient("xoxb-decoy")
    assert slack.auth_test()["user_id"]
    [channel] = [channel["id"] for page in slack.conversations_list() for channel in page["channels"]]
    user = slack.conversations_history(channel=channel)["messages"][0]["user"]
    assert slack.users_info(user=user)["user"]["profile"]["email"]
    assert slack.chat_postMessage(channel=channel, text="hello")["ts"]
    assert slack.files_upload_v2(channel=channel, content=TEXT, filename="a.txt")["file"]["id"]
    assert slack_sdk.WebhookClient("https://hooks.slack.com/services/T/B/x").send(text="hello").body == "ok"
    expect("slack.com", TEXT)


def google_user():
    token_uri = "https://oauth2.googleapis.com/token"
    return credentials.Credentials(None, refresh_token="a", client_id="b", client_secret="c", token_uri=token_uri)


def google_service():
    key = f"-----BEGIN PRIVATE KEY-----\n{base64.encodebytes(RSA_KEY.read_bytes()).decode()}-----END PRIVATE KEY-----"
    account = {"private_key": key, "client_email": "a@shop.test", "token_uri": "https://oauth2.googleapis.com/token"}
    return service_account.Credentials.from_service_account_info(account)


@pytest.mark.parametrize("account", [google_user, google_service])
def test_gmail(account):
    messages = build("gmail", "v1", credentials=account()).users().messages()
    [listed] = messages.list(userId="me").execute()["messages"]
    assert messages.get(userId="me", id=listed["id"]).execute()["payload"]["headers"]
    raw = base64.urlsafe_b64encode(bytes(message())).decode()
    assert messages.send(userId="me", body={"raw": raw}).execute()["threadId"]
    expect_mail()


def test_gmail_upload():
    messages = build("gmail", "v1", credentials=google_user()).users().messages()
    media = MediaIoBaseUpload(io.BytesIO(bytes(message())), "message/rfc822")
    assert messages.send(userId="me", body={"threadId": "1"}, media_body=media).execute()["threadId"]
    expect_mail()


def test_calendar():
    events = build("calendar", "v3", credentials=google_user()).events()
    assert events.list(calendarId="primary").execute()["items"] == []
    assert events.insert(calendarId="primary", body={"summary": TEXT}).execute()["htmlLink"]


def test_github():
    client = github.Github(auth=github.Auth.Token("decoy"), seconds_between_requests=0, seconds_between_writes=0)
    assert client.get_user().login
    repository = client.get_repo("shop/shop")
    [issue] = repository.get_issues()
    assert issue.create_comment(TEXT).html_url and repository.create_issue("Hello").number
    repository.delete()


def test_stripe():
    api = stripe.StripeClient("sk_test_decoy").v1
    [customer] = api.customers.list().auto_paging_iter()
    assert api.payment_intents.create({"amount": 5, "currency": "usd", "customer": customer.id}).client_secret
    assert api.refunds.create({"payment_intent": "pi_1"}).status == "succeeded"


def test_sendgrid():
    mail = sendgrid.Mail("me@shop.test", "dana@shop.test", "Hello", TEXT)
    assert sendgrid.SendGridAPIClient("SG.decoy").send(mail).status_code == 202


def test_resend():
    resend.api_key = "re_decoy"
    assert resend.Emails.send({"from": "me@shop.test", "to": "dana@shop.test", "subject": "Hello", "text": TEXT})["id"]


def test_twilio():
    messages = twilio.rest.Client("AC1", "decoy").messages
    assert messages.create(to="+15550100", from_="+15550101", body=TEXT).sid
    expect(f"Body={TEXT}")
    assert messages.list() == []
