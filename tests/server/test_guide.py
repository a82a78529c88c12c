"""The unit and the proxy of docs/reference/self-hosting.md, as written there."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.hosting import hosted, remote, web
from tests.signing_in import Steps

GUIDE = Path(__file__).parents[2] / "docs" / "reference" / "self-hosting.md"
NGINX = shutil.which("nginx", path=f"{os.environ.get('PATH')}{os.pathsep}/usr/sbin")


def block(language, replacements):
    text = re.search(rf"```{language}\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1]
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / "rethread.service"
    unit.write_text(block("ini", {"/opt/rethread/bin/rethread": sys.executable}), encoding="utf-8")
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr


@contextmanager
def nginx_before(upstream, folder):
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout privkey.pem -out fullchain.pem"
    subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:  # as late as can be, since other tests take ports too
        port = probe.getsockname()[1]
    site = block("nginx", {"443": f"127.0.0.1:{port}", "/etc/ssl/rethread": folder, "127.0.0.1:7337": upstream})
    paths = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = (
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {paths} {site} }}"
    )
    (folder / "nginx.conf").write_text(settings, encoding="utf-8")
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            while nginx.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.01)
            yield f"https://127.0.0.1:{port}"
        finally:
            nginx.terminate()


@pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")
async def test_clients_work_through_nginx_and_the_checks_still_hold(store, tmp_path):
    _, token = await store.tokens.create("ada", "")
    with (
        hosted("--public-url", "https://rethread.example.com") as server,
        nginx_before(urlsplit(server.url).netloc, tmp_path) as origin,
    ):
        async with web() as http, asyncio.timeout(30):
            for headers, status in [
                ({"Host": "rethread.example.com", "Origin": "https://rethread.example.com"}, 200),
                ({"Host": "rethread.example.com", "Origin": "https://other.example"}, 403),
                ({"Host": "other.example"}, 421),
            ]:
                assert (await http.get(f"{origin}/health", headers=headers)).status_code == status
            assert (await http.post(f"{origin}/mcp")).status_code == 401
            client = Steps(http, origin)
            await client.register()
            assert await client.is_let_in(await client.connect(token))
        for mode in ("auto", "legacy"):
            async with remote(f"{origin}/mcp", token, mode=mode, thread=mode) as agent:
                [item] = await agent.say("past nginx's own limit " * 100_000)
                assert "own limit" in await agent.read_history(id=item)
