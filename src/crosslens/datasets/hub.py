"""A data set on the Hugging Face Hub: its files, each readable from any offset.

`hf_hub_download` starts a file again after an interruption, and cannot take part of an archive.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import HfApi, constants, errors, hf_hub_url
from huggingface_hub.hf_api import RepoFile

from crosslens.core import InputError, StopError
from crosslens.core.errors import require_version
from crosslens.datasets.streams import SizedStream

CHUNK_BYTES = 1024**2
_RECONNECTIONS = 5
_TIMEOUT_SECONDS = 60


class Repository:
    def __init__(self, name: str, revision: str | None) -> None:
        require_version("huggingface-hub", "2", "Fetching")  # the first to raise httpx2's errors
        self._name, self._revision = name, revision
        with _explain_errors(name):
            tree = HfApi().list_repo_tree(
                name, recursive=True, revision=revision, repo_type="dataset"
            )
            self.files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def open(self, path: str) -> io.BufferedReader:
        url = hf_hub_url(self._name, path, repo_type="dataset", revision=self._revision)
        return io.BufferedReader(_Remote(self._name, url, self.files[path].size))

    def partial(self, path: str, to: Path) -> Path:
        """Return where a download gathers. A new version does not go on from the old."""
        return to.with_name(f".{to.name}.{self.files[path].blob_id[:8]}.partial")

    def download(self, path: str, to: Path) -> None:
        """Go on from where an earlier try stopped. The file appears once its checksum is right."""
        partial = self.partial(path, to)
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("ab") as file, self.open(path) as remote:
            remote.seek(file.tell())
            while chunk := remote.read1(CHUNK_BYTES):
                file.write(chunk)
        if not _is_intact(partial, self.files[path]):
            partial.unlink()
            raise StopError(f"{path} arrived damaged. Run the same command to fetch it again.")
        partial.replace(to)


def _is_intact(path: Path, entry: RepoFile) -> bool:
    # The hub names a large file by its SHA-256, and a small one as git does.
    digest = hashlib.sha256() if entry.lfs else hashlib.sha1(b"blob %d\0" % entry.size)
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: digest).hexdigest()
    return found == (entry.lfs.sha256 if entry.lfs else entry.blob_id)


class _Remote(SizedStream):
    """One response is read for as long as reads go forward, so a run of members is one request."""

    def __init__(self, repository: str, url: str, size: int) -> None:
        super().__init__(size)
        self._repository, self._url, self._chunk_start = repository, url, 0
        self._chunk = b""
        self._chunks: Iterator[bytes] | None = None
        self._response = ExitStack()

    def read_on(self, most: int) -> memoryview:
        if not 0 <= self._position - self._chunk_start < len(self._chunk):
            with _explain_errors(self._repository):
                self._reach()
        start = self._position - self._chunk_start
        return memoryview(self._chunk)[start : start + most]

    def close(self) -> None:
        self._response.close()
        super().close()

    def _reach(self) -> None:
        if not 0 <= self._position - self._chunk_start <= len(self._chunk) + CHUNK_BYTES:
            self._chunks = None
        for _ in range(_RECONNECTIONS):
            self._chunks = self._chunks or self._connect()
            with suppress(httpx2.TransportError):
                for chunk in self._chunks:
                    self._chunk_start += len(self._chunk)
                    self._chunk = chunk
                    end = self._chunk_start + len(chunk)
                    if end == self._size:  # a response that is read out leaves its connection open
                        next(self._chunks, None)
                    if end > self._position:
                        return
            self._chunks = None
        raise httpx2.ReadError("the connection keeps breaking")

    def _connect(self) -> Iterator[bytes]:
        # Imported late, so that `list` works with a Hub library that is too old to fetch.
        from huggingface_hub.utils import (  # type: ignore[attr-defined]
            build_hf_headers,
            hf_raise_for_status,
            http_stream_backoff,
        )

        self._response.close()
        headers = {"Range": f"bytes={self._position}-", "Accept-Encoding": "identity"}
        response = self._response.enter_context(
            http_stream_backoff(
                "GET", self._url, headers=build_hf_headers() | headers, timeout=_TIMEOUT_SECONDS
            )
        )
        hf_raise_for_status(response)
        self._chunk, self._chunk_start = b"", self._position if response.status_code == 206 else 0
        return response.iter_bytes()


@contextmanager
def _explain_errors(repository: str) -> Iterator[None]:
    page = f"{constants.ENDPOINT}/datasets/{repository}"
    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(
            f"{repository} is gated. Ask for access at {page}, then run `hf auth login` or set "
            "HF_TOKEN, and run this again."
        ) from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise InputError(
            f"{page} was not found, or needs a login. Check HF_ENDPOINT and `hf auth whoami`."
        ) from error
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        response = getattr(error, "response", None)
        # An HTTP error's own text holds the signed address of the file.
        cause = error if response is None else f"HTTP {response.status_code}"
        raise StopError(
            f"Cannot read {page}: {cause}. Run the same command to go on from here."
        ) from error
