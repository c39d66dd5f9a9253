"""Tells the caller how a job goes: through its callback, and with a bar on a terminal or in a notebook."""

import sys
import threading
from typing import Any, Self

from whittle_onnx._types import EventCallback
from whittle_onnx.v1.service_pb2 import Event, Stage

_QUIET_SECONDS = 0.5  # Most jobs are over by then, and need no bar.
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
_NO_BAR = "{desc} {elapsed}"


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    def __init__(self, on_event: EventCallback | None, *, is_shown: bool | None) -> None:
        self._on_event = on_event
        self._is_shown = is_watched() if is_shown is None else is_shown
        self._delay = 0 if is_shown else _QUIET_SECONDS
        self._bar: Any = None
        self._has_ended = threading.Event()
        self.failure: BaseException | None = None  # Of the caller's callback.

    @property
    def is_wanted(self) -> bool:
        return self._is_shown or self._on_event is not None

    def __enter__(self) -> Self:
        if self._is_shown:
            from tqdm.auto import tqdm

            self._bar = tqdm(desc="starting", bar_format=_NO_BAR, leave=False, delay=self._delay, miniters=0)
            threading.Thread(target=self._keep_drawing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        if self._bar is not None:
            self._bar.close()

    def _keep_drawing(self) -> None:
        """Events may be seconds apart."""
        while not self._has_ended.wait(_QUIET_SECONDS):
            self._bar.update(0)

    def tell(self, event: Event) -> None:
        self._show_event(event)
        try:
            if self._on_event:
                self._on_event(event)
        except BaseException as failure:
            self.failure = failure
            raise

    def show(self, text: str, done: int = 0, total: int = 0) -> None:
        if self._bar is not None:
            self._bar.set_description_str(text, refresh=False)
            self._bar.bar_format, self._bar.total = (_BAR, total) if total else (_NO_BAR, None)
            self._bar.update(done - self._bar.n)

    def _show_event(self, event: Event) -> None:
        variant = f"{event.variant}: " if event.variant else ""
        if event.HasField("pass_statistics"):
            self.show(f"{variant}optimizing, {event.pass_statistics.output.nodes} nodes")
        elif event.HasField("progress") and event.progress.stage in Stage.values():
            progress = event.progress
            stage = Stage.Name(progress.stage).removeprefix("STAGE_").lower()
            place = f", in place {progress.queue_position}" if progress.queue_position else ""
            run = f", run {progress.run}" if progress.run else ""
            self.show(variant + stage + place + run, progress.trial, progress.trials)
