"""Serves the camera's page to this computer alone, and takes its frames.

Every path begins with a random token. A request must also name this server as its host, which a site that points its
own name at 127.0.0.1 cannot do, and come from this page's origin. No picture is ever sent back.
"""

import hmac
import json
import secrets
import signal
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl

from ....errors import KinemimeError
from .frames import MOST_BYTES, CameraFrame
from .session import LiveSession

_HOST = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "sender.js": ("sender.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MOST_CONNECTIONS = 32
_NO_SIGPIPE = 0x1022  # macOS's SO_NOSIGPIPE.
_MOST_AGE = 60.0  # Seconds that the page may have held a frame.
_MOST_WAIT = 0.1  # Seconds for the preview to take a frame.
_last_port = 0  # A browser remembers by the port that it may use the camera, and which one.


class _PageServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # There, it would let another program share the port.
    daemon_threads = True

    def __init__(self, session: LiveSession, port: int) -> None:
        super().__init__((_HOST, port), _PageRequest)
        self.session, self.token, self.port = session, secrets.token_urlsafe(24), self.server_address[1]
        self.host, self.connections = f"{_HOST}:{self.port}", set[Any]()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections.add(request)
        return len(self.connections) <= _MOST_CONNECTIONS

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # That is a tab that was closed.
            super().handle_error(request, client_address)


class _PageRequest(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 10

    def setup(self) -> None:
        """Unlike Python, Blender dies of the signal that comes from writing to a tab that has closed."""
        if sys.platform == "darwin":
            self.request.setsockopt(socket.SOL_SOCKET, _NO_SIGPIPE, 1)
        elif sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
        super().setup()

    def log_message(self, format: str, *args: Any) -> None:
        """A log would hold the token."""

    def do_GET(self) -> None:
        if (name := self._admitted()) is None:
            return
        if name not in _FILES:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
            return
        file, kind = _FILES[name]
        self._answer(HTTPStatus.OK, kind, (_PAGE / file).read_bytes())

    def do_POST(self) -> None:
        if (name := self._admitted()) is None:
            return
        command, _, query = name.partition("?")
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MOST_BYTES:
                self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A frame can have {MOST_BYTES:,} bytes.")
                return
            if len(body := self.rfile.read(length)) < length:
                raise ValueError("cut short")
            state = _obey(cast(_PageServer, self.server).session, command, dict(parse_qsl(query)), body)
        except KinemimeError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except (KeyError, ValueError):
            self._refuse(HTTPStatus.BAD_REQUEST, "The request is not one that the page makes.")
        else:
            self._answer(HTTPStatus.OK, "application/json", json.dumps(state).encode())

    def _admitted(self) -> str | None:
        """The path after the token, or None if the request has been refused."""
        server = cast(_PageServer, self.server)
        token, slash, name = self.path.removeprefix("/").partition("/")
        origin = f"http://{server.host}"
        origins = self.headers.get_all("Origin", [origin] if self.command == "GET" else [])
        is_ours = self.headers.get_all("Host") == [server.host] and origins == [origin]
        if hmac.compare_digest(token.encode(), server.token.encode()) and slash and is_ours:
            return name
        self._refuse(HTTPStatus.FORBIDDEN, "This address is not that of Live, or no longer. Open the page again.")
        return None

    def _refuse(self, status: HTTPStatus, text: str) -> None:
        self.close_connection = True  # Its body may be unread.
        self._answer(status, "text/plain", text.encode())

    def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response_only(status)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | headers | ({"Connection": "close"} if self.close_connection else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _obey(session: LiveSession, command: str, given: dict[str, str], body: bytes) -> dict[str, Any]:
    match command:
        case "frame":
            taken = time.perf_counter() - min(max(float(given["age"]), 0), _MOST_AGE)
            session.add(CameraFrame(body, float(given["time"]), taken, int(given["camera"])))
            if session.phase == "following":  # The page sends no more until it is answered.
                session.newest.wait_until_empty(_MOST_WAIT)
        case "camera":
            camera = session.open_camera()
            return session.state() | {"camera": camera}
        case "fault":
            session.lose_camera(int(given["camera"]), given["fault"])
        case "record":
            session.record(float(given["countdown"]), float(given.get("seconds", 0)) or None)
        case "stop":
            session.stop()
        case "state":
            pass
        case _:
            raise KeyError(command)
    return session.state()


@contextmanager
def serving(session: LiveSession) -> Iterator[str]:
    """Give the page's address. After the block, the port is closed and so is every connection."""
    global _last_port
    try:
        server = _PageServer(session, _last_port)
    except OSError:
        try:
            server = _PageServer(session, 0)
        except OSError as error:
            raise KinemimeError(f"Cannot serve the camera's page: {error.strerror}. Check your firewall.") from error
    _last_port = server.port
    threading.Thread(target=server.serve_forever, args=(0.05,), name="Kinemime page", daemon=True).start()
    try:
        yield f"http://{server.host}/{server.token}/"
    finally:
        session.end()
        if server.connections:
            session.page_knows.wait(0.5)
        server.shutdown()
        server.server_close()
        for connection in server.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)  # An answer that is being written still arrives.
