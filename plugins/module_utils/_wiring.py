"""What every module does the same way."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from ._errors import GpuFleetError


@contextlib.contextmanager
def errors_fail(module: Any) -> Iterator[None]:
    """The one place where our exception becomes a failed task."""
    try:
        yield
        return
    except GpuFleetError as error:
        message = str(error)
    # Outside the handler, or Ansible would attach a traceback to a message that needs none.
    module.fail_json(msg=message)
