"""Requests files from Hugging Face, or the mirror in HF_ENDPOINT, and explains refusals."""

import os
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import MaxRetryError

from ..errors import KinemimeError
from .catalogue import Model
from .online import check_online
from .retries import PassingError, asked_wait

WITHDRAWN = "The repository may have been emptied: choose another model, or use a copy that you already have."
RESUMES = "it goes on where it stopped."
_OWN_COPY = "If you have the files already, choose Use Existing Folder, or run: kinemime models use FOLDER"
_TIMEOUTS = 10, 30  # s to connect, and of silence.
_ANSWERS = 200, 206, 416  # The last says that the file ends before the range that was asked for.
_DENIED = 401, 403
_BUSY = 408, 425, 429, 500, 502, 503, 504, *range(520, 525)  # Those from 520 are Cloudflare's, before some mirrors.


class Hub:
    """One model's repository. The hub serves small files itself, and redirects to its storage for large ones."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        try:
            self.page = f"{model.repository} at {urlsplit(self._endpoint).hostname}"
        except ValueError:
            raise KinemimeError("HF_ENDPOINT is not a web address. Correct it, or unset it.") from None
        self._token = os.environ.get("HF_TOKEN", "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise KinemimeError("HF_TOKEN has characters that are not valid in a token. Copy it again.")
        self._token_refusal: requests.Response | None = None  # Once there is one, the token is left out.

    def check_allowed(self) -> None:
        check_online(f"download {self._model.title}")

    def open(self, path: str, start: int = 0) -> requests.Response:
        """Always ask the hub first, since its signed storage addresses expire soon."""
        with_token = bool(self._token) and self._token_refusal is None
        response = self._get(path, start, with_token)
        if response.status_code in _ANSWERS:
            return response
        response.close()
        code = response.headers.get("X-Error-Code")
        if code == "EgressLimitReached":
            raise KinemimeError(f"You have used up what {self.page} lets you download. Try again later: {RESUMES}")
        if with_token and response.status_code in _DENIED and not _is_from_storage(response):
            self._token_refusal = response  # A stale token is refused even for a file that needs none.
            return self.open(path, start)
        raise self._refusal(response, path)

    def _get(self, path: str, start: int, with_token: bool) -> requests.Response:
        self.check_allowed()
        try:
            return requests.get(
                f"{self._endpoint}/{self._model.repository}/resolve/{self._model.revision}/{path}",
                headers={"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {}),
                auth=self._sign if with_token else None,
                stream=True,
                timeout=_TIMEOUTS,
            )
        except requests.RequestException as error:
            raise self._unreached(error) from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """A .netrc would override a plain header. requests drops the token on a redirect to another host."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _unreached(self, error: requests.RequestException) -> KinemimeError:
        """Report only the error's kind: its text can hold a signed address or a proxy's password."""
        host = urlsplit(error.request.url or "").hostname if error.request else None
        cause = f"Cannot reach {host or self.page} ({type(error).__name__})"
        cure = "Check the connection, the proxy and HF_ENDPOINT."
        if isinstance(error, requests.exceptions.SSLError):
            cure = "Check this computer's clock. If a proxy has its own certificate, name that in REQUESTS_CA_BUNDLE."
        if not isinstance(error, requests.ConnectionError | requests.Timeout):
            return KinemimeError(f"{cause}. {cure}")
        if any(isinstance(each, MaxRetryError) for each in error.args):  # Nothing answered, so give up early.
            return PassingError(cause, cure, retries=2)
        return PassingError(cause, cure)

    def _refusal(self, response: requests.Response, path: str) -> KinemimeError:
        status, host = response.status_code, urlsplit(response.url).hostname
        replies = [each for each in (self._token_refusal, response) if each is not None]
        codes = {each.headers.get("X-Error-Code") for each in replies}
        if status in _BUSY:
            cause = f"{host} {'limits requests' if status == 429 else 'is busy or down'} (status {status})"
            return PassingError(cause, f"Download again later: {RESUMES}", wait=asked_wait(response.headers))
        if status in _DENIED and _is_from_storage(response):
            return PassingError(
                f"{host}, which stores the files, refused {path} (status {status})",
                f"No licence or token is needed for that. Check that no firewall or proxy blocks it. {_OWN_COPY}",
                retries=2,
            )
        if "RevisionNotFound" in codes:
            return KinemimeError(
                f"{self.page} lacks revision {self._model.revision[:7]}, which Kinemime asks for. Unset HF_ENDPOINT if"
                f" it names a mirror, or update Kinemime. {_OWN_COPY}"
            )
        if "GatedRepo" in codes and status in _DENIED:
            access = self._about_token() or "Set HF_TOKEN to a token of that account."
            return KinemimeError(f"{self.page} is gated. Accept its licence on its page. {access} {_OWN_COPY}")
        if "RepoNotFound" in codes or status == 401:  # Without a token, the hub answers 401 for both.
            access = self._about_token() or "If it is private, set HF_TOKEN to a token that may read it."
            return KinemimeError(f"{self.page} was deleted or renamed, or is private. {access} {_OWN_COPY}")
        if status in (404, 410):
            return KinemimeError(f"{self.page} has no {path}. {WITHDRAWN}")
        if status == 403:
            return KinemimeError(
                f"{self.page} refused {path} (status 403). The repository may be disabled, or a proxy may block it: see"
                f" whether its page opens in a browser. {_OWN_COPY}"
            )
        return KinemimeError(f"{self.page} answered with status {status} for {path}. Try again later.")

    def _about_token(self) -> str | None:
        if self._token_refusal is None:
            return None
        if self._token_refusal.status_code == 401:
            return "The token in HF_TOKEN was not accepted, and may have expired: make a new one."
        return "The token in HF_TOKEN may not read it: check its account and its permissions."


def _is_from_storage(response: requests.Response) -> bool:
    """A mirror may redirect to the hub, whose refusals carry an error code."""
    asked = response.history[0] if response.history else response
    return urlsplit(response.url).netloc != urlsplit(asked.url).netloc and "X-Error-Code" not in response.headers
