"""Which weights a local embedder's name stands for, found without loading them."""

import os
from pathlib import Path

from crosslens.core import InputError, digest
from crosslens.core.identity import digest_file

_MARKS = ("config.json", "modules.json")


def locate(name: str) -> tuple[str, str]:
    """Return a folder with a digest of its files, or a Hub id with a commit."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not any((folder / mark).is_file() for mark in _MARKS):
            raise InputError(f"{folder} is not a model's folder: it has no config.json.")
        return str(folder.absolute()), _digest_folder(folder)
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise InputError(f"The model folder {name} does not exist.")
    # sentence-transformers takes its own models' names without their owner.
    return locate_commit([name] if "/" in name else [f"sentence-transformers/{name}", name])


def locate_commit(repositories: list[str], revision: str | None = None) -> tuple[str, str]:
    """Prefer a commit that is downloaded, so that a judge works offline and stays the same."""
    from huggingface_hub import hf_hub_download

    for local in (True, False):
        for repository in repositories:
            for mark in _MARKS:
                try:
                    path = hf_hub_download(
                        repository, mark, revision=revision, local_files_only=local
                    )
                    return repository, Path(path).parent.name
                except Exception as error:  # the Hub and its HTTP library have many classes
                    problem = error
    raise InputError(
        f"The embedder {repositories[-1]} cannot be found. Check that it is a folder or a Hub id, "
        f"and run `hf auth login` if it is gated. {str(problem)[:300]}"
    ) from problem


def _digest_folder(folder: Path) -> str:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return digest(sorted((f.relative_to(folder).as_posix(), digest_file(f)) for f in files))
