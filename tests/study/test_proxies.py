"""The manual's nginx and Caddy settings, run as printed but for their ports, names and paths."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from .taking_part import QUICK, answer_all, begin

MANUAL = (Path(__file__).parents[2] / "docs" / "deploy.md").read_text("utf-8")


def printed(language, replacements):
    (settings,) = re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)
    for old, new in replacements.items():
        assert old in settings
        settings = settings.replace(old, str(new))
    return settings


def nginx(folder, port, upstream):
    subject = "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"
    files = "-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"
    subprocess.run(
        ["openssl", "req", "-x509", *key, *subject, *files], check=True, capture_output=True
    )
    local = {"listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl/study": folder}
    server = printed(
        "nginx", local | {"study.example.org": "localhost", "127.0.0.1:8000": upstream}
    )
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}"
        f"http {{ {scratch} {server} }}"
    )
    return ["-c", folder / "nginx.conf", "-e", "stderr"], folder / "fullchain.pem"


def caddy(folder, port, upstream):
    site = printed(
        "caddyfile", {"study.example.org": f"localhost:{port}", "127.0.0.1:8000": upstream}
    )
    # Its own authority signs, and it touches nothing outside the folder.
    options = "admin off", "local_certs", "skip_install_trust", "default_bind 127.0.0.1"
    options += "auto_https disable_redirects", f"storage file_system {folder}"
    (folder / "Caddyfile").write_text("\n".join(["{", *options, "}", site]))
    return ["run", "--config", folder / "Caddyfile"], folder / "pki/authorities/local/root.crt"


@contextmanager
def proxied(proxy, folder, running):
    """Yield a client that checks the proxy's certificate, and the study's address behind it."""
    program = shutil.which(proxy.__name__, path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip(f"needs {proxy.__name__}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments, authority = proxy(folder, port, urlsplit(running.address).netloc)
    address, own = f"https://localhost:{port}/faces/", {"HOME": str(folder)}
    with subprocess.Popen([program, *arguments], env=own) as server:
        try:
            for _ in range(600):
                try:
                    trust = ssl.create_default_context(cafile=authority)
                    httpx.get(address, verify=trust, trust_env=False)
                    break
                except (OSError, httpx.TransportError):
                    assert server.poll() is None
                    time.sleep(0.1)
            with httpx.Client(verify=trust, trust_env=False, follow_redirects=True) as client:
                yield client, address
        finally:
            server.terminate()


@pytest.mark.parametrize("proxy", [nginx, caddy])
def test_a_study_runs_behind_the_proxy(make_study, run_study, browser, tmp_path, proxy):
    running = run_study(make_study(**QUICK | {"trials__per_block": 2}))
    with (
        proxied(proxy, tmp_path, running) as (client, address),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        page.goto(f"{address.rstrip('/')}?PROLIFIC_PID=p1")
        begin(page)
        answer_all(page, (1, 2))
        page.wait_for_selector("#end")

        signed_in = client.get(f"{address}researcher?token={running.token}")
        assert (signed_in.status_code, signed_in.url) == (200, f"{address}researcher")
        (cookie,) = client.cookies.jar
        assert (cookie.secure, cookie.path) == (True, "/faces")
        link = re.search(r'href="(researcher/trials.*?)"', signed_in.text)[1]
        assert client.get(signed_in.url.join(link)).text.count(",human,") == 2
