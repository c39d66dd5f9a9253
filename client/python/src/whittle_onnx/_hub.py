"""Brings hf:// inputs into huggingface_hub's cache, which `whittle` shares."""

import contextlib
import difflib
import hashlib
import posixpath
import re
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import (
    are_progress_bars_disabled,
    build_hf_headers,
    disable_progress_bars,
    enable_progress_bars,
    get_session,
    hf_raise_for_status,
)

from whittle_onnx._errors import WhittleError, error_for
from whittle_onnx._locations import external_locations
from whittle_onnx._progress import is_watched

_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>model|dataset|space)s/(?=[^/]+/[^/]))?(?P<repository>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/+(?P<path>.*?))?/*"
)
_UNAUTHORIZED, _FORBIDDEN, _NOT_FOUND = 401, 403, 404


def _is_plain(path: str) -> bool:
    return not {"", ".", ".."} & set(path.split("/"))


def _is_model(path: str) -> bool:
    return path.lower().endswith(".onnx")


def _has_digest(file: Path, etag: str) -> bool:
    """A SHA-256, or git's id of the blob. A mirror may have tags of its own."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", etag):
        return True
    start = hashlib.sha256() if len(etag) == 64 else hashlib.sha1(b"blob %d\0" % file.stat().st_size)
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, lambda: start).hexdigest() == etag


def _origin_of(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]


class _Repository:
    """The first file settles the commit, so that all are of one."""

    def __init__(self, address: re.Match[str]) -> None:
        self._address = address[0]
        self.name = address["repository"]
        self._where: dict[str, Any] = {
            "repo_id": self.name,
            "repo_type": address["kind"] or "model",
            "revision": unquote(address["revision"] or "main"),
        }
        self._snapshot = Path()
        self._added: set[str] = set()  # A folder and its models name the same data files, and each check reads all.

    def fetch(self, path: str) -> Path:
        if not (path and self._add(path)):
            self._add_folder(path)
        elif not _is_model(path):
            self._add_data_of(path)
        return self._snapshot / path

    def _add(self, path: str) -> bool:
        """False if the repository has no such file."""
        if path in self._added:
            return True
        try:
            link = Path(hub.hf_hub_download(filename=path, **self._where))
        except errors.LocalEntryNotFoundError as error:
            # It stands for any failure of the request, as long as the cache has no such file.
            if not (constants.HF_HUB_OFFLINE or _status_of(error.__cause__) == _NOT_FOUND):
                raise
            return False
        except errors.HfHubHTTPError as error:
            if (
                isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError)
                or _status_of(error) != _NOT_FOUND
            ):
                raise
            return False
        self._snapshot = link.parents[path.count("/")]
        self._where["revision"] = self._snapshot.name
        self._check_digest(path)
        self._added.add(path)
        if _is_model(path):
            self._add_data_of(path)
        return True

    def _check_digest(self, path: str) -> None:
        """At each use: huggingface_hub checks only the size, and users write in the cache."""
        entry = self._snapshot / path
        if entry.is_symlink() and not _has_digest(entry, entry.readlink().name):
            (entry.parent / entry.readlink()).unlink()
            entry.unlink()
            raise error_for(
                "DIGEST_MISMATCH", f"{path!r} does not have the digest that the Hub gives for it; try again"
            )
        if entry.is_symlink() or constants.HF_HUB_OFFLINE:
            return
        if not _has_digest(entry, hub.get_hf_file_metadata(hub.hf_hub_url(filename=path, **self._where)).etag or ""):
            said = f"the cache's {str(entry)!r} is not the Hub's file, as after --in-place; move it away, and try again"
            raise error_for("DIGEST_MISMATCH", said)

    def _add_data_of(self, model: str) -> None:
        """A location that is not in the repository is left for the job to report."""
        for location in external_locations(self._snapshot / model):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(model), str(location)))
            if _is_plain(path) and not _is_model(path):
                self._add(path)

    def _list(self, folder: str) -> list[str]:
        """list_repo_tree would send the token to wherever the next page is."""
        revision = quote(self._where["revision"], safe="")
        tree = f"{constants.ENDPOINT}/api/{self._where['repo_type']}s/{self.name}/tree/{revision}"
        url = f"{tree}/{quote(folder)}".rstrip("/") + "?recursive=true&expand=false"
        paths: list[str] = []
        while url:
            headers = build_hf_headers(token=None if _origin_of(url) == _origin_of(constants.ENDPOINT) else False)
            page = get_session().get(url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
            if (
                folder
                and page.status_code == _NOT_FOUND
                and page.headers.get("x-error-code") in (None, "EntryNotFound")
            ):
                break
            hf_raise_for_status(page)
            paths += [entry["path"] for entry in page.json() if entry["type"] == "file" and _is_plain(entry["path"])]
            url = page.links.get("next", {}).get("url", "")
        return paths

    def _add_folder(self, folder: str) -> None:
        if constants.HF_HUB_OFFLINE:
            self._find_in_cache(folder)
            return
        paths = self._list(folder)
        if folder and not paths:
            nearest = difflib.get_close_matches(folder, list(filter(_is_model, self._list(""))), n=1, cutoff=0)
            remedy = f"the nearest is {nearest[0]!r}" if nearest else "it has no .onnx file at all"
            raise error_for("FILE_MISSING", f"{self.name!r} has no {folder!r}; {remedy}")
        if not any(map(_is_model, paths)):
            raise error_for("FILE_MISSING", f"there is no .onnx file under {self._address!r}; export the model to ONNX")
        # A listing names no commit, and the branch may have moved since.
        self._add(paths[0])
        for path in self._list(folder):
            if not self._add(path):
                raise error_for("FILE_MISSING", f"{self.name!r} lists {path!r}, which is missing; try again")

    def _find_in_cache(self, folder: str) -> None:
        cache = Path(constants.HF_HUB_CACHE, "--".join([self._where["repo_type"] + "s", *self.name.split("/")]))
        reference = cache / "refs" / self._where["revision"]
        self._snapshot = (
            cache / "snapshots" / (reference.read_text() if reference.is_file() else self._where["revision"])
        )
        if not (self._snapshot / folder).is_dir():
            raise error_for(
                "FILE_MISSING", f"{self._address!r} is not in the cache, and HF_HUB_OFFLINE forbids fetching it"
            )
        warnings.warn(
            "HF_HUB_OFFLINE is set, so the folder has only those of its files that the cache has", stacklevel=2
        )


def _status_of(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _explain(error: BaseException, name: str) -> WhittleError:
    """With the reasons that `whittle` gives."""
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    log_in = "set HF_TOKEN or run `hf auth login`"
    if isinstance(error, errors.GatedRepoError):
        return error_for("TOKEN_INVALID", f"{name!r} is gated; accept its terms on its page, and {log_in}")
    if isinstance(error, errors.RevisionNotFoundError):
        return error_for("FILE_MISSING", f"{name!r} has no such revision; check the name")
    if _status_of(error) in (_UNAUTHORIZED, _NOT_FOUND):
        return error_for(
            "FILE_MISSING", f"the Hub has no repository {name!r}, or it is private; check the name, or {log_in}"
        )
    if _status_of(error) == _FORBIDDEN:
        return error_for("TOKEN_INVALID", f"the Hub refuses access to {name!r}; {log_in}")
    if isinstance(error, errors.HFValidationError):
        return error_for("OPTION_INVALID", f"{name!r} is no repository's name; write it as OWNER/NAME")
    if isinstance(error, OSError) and error.filename:
        return error_for("IO_ERROR", str(error))
    cause = _status_of(error) or type(error).__name__
    return error_for("SERVER_UNREACHABLE", f"no answer from the Hub ({cause}); check the network and HF_ENDPOINT")


def fetch(text: str, *, shows_progress: bool | None) -> Path:
    """The path in the cache of a file or a folder, with the external data of its models."""
    address = _ADDRESS.fullmatch(text)
    path = (address and address["path"]) or ""
    if address is None or not _is_plain(unquote(address["revision"] or "main")) or (path and not _is_plain(path)):
        raise error_for(
            "OPTION_INVALID", f"{text!r} is no address on the Hub; write it as hf://OWNER/NAME[@REVISION][/PATH]"
        )
    with contextlib.ExitStack() as stack:
        if not (is_watched() if shows_progress is None else shows_progress) and not are_progress_bars_disabled():
            disable_progress_bars()
            stack.callback(enable_progress_bars)
        try:
            return _Repository(address).fetch(path)
        except WhittleError:
            raise
        except Exception as error:  # Its HTTP library's errors come through as they are.
            raise _explain(error, address["repository"]) from error
