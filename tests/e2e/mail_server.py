"""Two SMTP servers on loopback: one with STARTTLS and a login, and one with neither."""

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
        seen["id"] = message["message-id"]
        pathlib.Path("mail.json").write_text(json.dumps(seen))
        return "250 OK"


def log_in(server, session, envelope, mechanism, given):
    return AuthResult(success=given.password == b"right", handled=False)


async def serve(**options):
    """Returns the port."""
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Keeper(), hostname="localhost", **options), "127.0.0.1", 0
    )
    return server.sockets[0].getsockname()[1]


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    secure = await serve(
        tls_context=tls, require_starttls=True, auth_required=True, authenticator=log_in
    )
    plain = await serve()
    pathlib.Path("ports").write_text(f"{secure} {plain}\n")
    await asyncio.Event().wait()


asyncio.run(main())
