"""systemd/nginx.example.conf, with only its ports and certificate changed."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import cv2
from cryptography.hazmat.primitives.serialization import Encoding
from playwright.sync_api import expect

from boards.images import encode_image
from fedaoi.provision.authority import Authority, key_bytes, new_key
from rig.mosquitto import free_port, wait_for
from service.accounts import Accounts, Role
from tests.support.browser import chromium, new_page, settled
from tests.support.station import board_image, defective, running_station

EXAMPLE = Path(__file__).parents[3] / "systemd/nginx.example.conf"


@contextmanager
def nginx(folder, station_url):
    program, port, key = shutil.which("nginx") or "/usr/sbin/nginx", free_port(), new_key()
    certificate = Authority.self_signed(new_key()).issue(
        "proxy", key.public_key(), 9, ["127.0.0.1"]
    )
    (folder / "tls.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / "tls.key").write_bytes(key_bytes(key))
    server = EXAMPLE.read_text()
    for example, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/certs/line-1.pem": f"{folder}/tls.pem",
        "/etc/ssl/private/line-1.key": f"{folder}/tls.key",
        "http://127.0.0.1:8080": station_url,
    }.items():
        assert example in server
        server = server.replace(example, here)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {scratch}\n{server} }}"
    )
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: is_listening(port), 30)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_sign_in_live_verdicts_a_large_upload_and_a_label(tmp_path):
    Accounts(tmp_path / "state").add_person("day-technician", Role.TECHNICIAN, "a long password")
    with (
        running_station(tmp_path, web={"port": 0, "sign_in": True}) as running,
        nginx(tmp_path, running.url) as url,
        chromium() as browser,
        new_page(browser, ignore_https_errors=True) as page,
    ):
        page.goto(url)
        page.get_by_label("Name").fill("day-technician")
        page.get_by_label("Password").fill("a long password")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("Nothing needs attention.")).to_be_visible()
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True, True]

        board = page.request.post(f"{url}/api/inspect?serial=A", data=defective()).json()
        expect(page.locator(".alert")).to_have_count(1)

        page.get_by_role("link", name="Label").click()
        page.wait_for_url(f"**/label?board={board['id']}")
        settled(page)
        page.keyboard.press("Enter")
        (label,) = wait_for(
            lambda: page.wait_for_timeout(50) or running.station.store.labels.history(board["id"])
        )
        assert label.author == "day-technician"

        large = encode_image(cv2.repeat(board_image(), 6, 6), ".bmp")
        reply = page.request.post(f"{url}/api/inspect", data=large, timeout=120_000)
        assert (len(large) > 15e6, reply.json()["width"]) == (True, 6 * 480)
