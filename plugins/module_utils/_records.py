"""Reading the JSON files in which a host remembers what we did. One that cannot be trusted is never taken for empty."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Iterator

from ._errors import RecordError
from ._files import open_regular


@contextlib.contextmanager
def reading_record(path: str, newest_format: int, advice: str) -> Iterator[dict[str, Any]]:
    """The record's data. Whatever the body of the `with` finds wrong in it counts as damage too."""
    try:
        with os.fdopen(open_regular(path), "rb") as file:
            data = json.loads(file.read())
        if data["format"] > newest_format:
            raise RecordError(
                path,
                f"has format {data['format']}, and this release of gpufleet.cuda knows formats up to {newest_format}. "
                "It was left untouched. Upgrade the collection.",
            )
        yield data
    except PermissionError as error:
        raise RecordError(path, "cannot be read by this user. Run as its owner, or use become.") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise RecordError(
            path, f"is damaged ({cause}), and was left untouched. Restore it from a backup. {advice}".strip()
        ) from error
