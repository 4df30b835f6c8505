"""Keep each finished trial as a file, so that a killed search can resume."""

import json
from dataclasses import asdict
from typing import Any

from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.io.publishing import FolderKind
from sparkml_axnn.io.store import Location
from sparkml_axnn.tuning.trials import Trial

_FOLDER = FolderKind("a search's journal", "search.json", r"trial-\d+\.json")


def journal_beside(model_folder: Location) -> Location:
    return model_folder.parent / f"{model_folder.name}.search"


class Journal:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: Location | None) -> None:
        self._folder = folder
        entries = folder.entries() if folder else []
        if folder and folder.exists() and (entries is None or _FOLDER.strangers(entries)):
            raise InputError(f"{folder} exists and is not {_FOLDER.description}. Move it away, or choose another path.")
        self._saved = [name for name in entries or [] if name.startswith("trial-")]

    def resume(self, identity: dict[str, str]) -> dict[int, Trial]:
        """`identity` has a digest of each thing that must be as it was."""
        if self._folder is None:
            return {}
        marker = self._folder / _FOLDER.marker
        if not self._saved:
            marker.write(json.dumps(identity).encode())
            return {}
        earlier = _read(marker) or {}
        if changed := [name for name, own in identity.items() if earlier.get(name) != own]:
            raise InputError(
                f"{self._folder} holds an unfinished search, which differs from this one in its {listing(changed)}. "
                "Put that back to resume it, or delete the folder to start afresh."
            )
        trials = [Trial(**own) for name in self._saved if (own := _read(self._folder / name))]
        return {trial.number: trial for trial in trials}

    def record(self, trial: Trial) -> None:
        """A failed trial is tried again on resuming: whatever killed the search may have failed it first."""
        if self._folder and trial.loss is not None:
            (self._folder / f"trial-{trial.number}.json").write(json.dumps(asdict(trial)).encode())

    def remove(self) -> None:
        if self._folder and self._folder.exists():
            self._folder.remove()


def _read(file: Location) -> dict[str, Any] | None:
    """None where the kill cut it short."""
    try:
        return dict(json.loads(file.read())) if file.exists() else None
    except ValueError:
        return None
