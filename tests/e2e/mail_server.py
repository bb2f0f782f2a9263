"""Two SMTP servers on loopback for the mail test: one with STARTTLS and a login, and one with neither."""

import asyncio
import email
import email.policy
import json
import pathlib
import ssl

from aiosmtpd.smtp import SMTP, AuthResult


class Keeper:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        seen = {"to": envelope.rcpt_tos, "subject": message["subject"], "bcc": message["bcc"]}
        pathlib.Path("mail.json").write_text(json.dumps(seen))
        return "250 OK"


def log_in(server, session, envelope, mechanism, given):
    return AuthResult(success=given.password == b"right", handled=False)


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    secure = dict(tls_context=tls, require_starttls=True, auth_required=True, authenticator=log_in)
    loop = asyncio.get_running_loop()
    servers = [await loop.create_server(lambda o=o: SMTP(Keeper(), hostname="localhost", **o), "127.0.0.1", 0) for o in (secure, {})]
    pathlib.Path("ports").write_text(" ".join(str(server.sockets[0].getsockname()[1]) for server in servers) + "\n")
    await asyncio.Event().wait()


asyncio.run(main())
