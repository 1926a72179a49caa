"""Work on a user's files is done as that user, so that their links cannot lead root anywhere."""

from __future__ import annotations

import json
import os
import traceback
from typing import Any, Callable

from ._errors import GpuFleetError
from ._users import User, user_with_id


def owner_of(*paths: str) -> int:
    """Root only if all of them are root's."""
    try:
        return next(filter(None, (os.stat(path).st_uid for path in paths)), 0)
    except OSError as error:
        raise GpuFleetError(f"{error.filename} cannot be reached: {error.strerror}. Check the path.") from error


def as_user(uid: int, work: Callable[[], Any]) -> Any:
    """The result of `work`, which must be JSON, from a process of that user."""
    if os.geteuid() not in (0, uid):
        raise GpuFleetError(f"These files belong to user {uid}. Connect as that user, or use become.")
    return run_as(user_with_id(uid), work)


def run_as(user: User | None, work: Callable[[], Any]) -> Any:
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            if user:
                user.become()
            os.umask(0o022)
            with os.fdopen(writing, "w") as pipe:
                json.dump(_attempt(work), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = json.loads(pipe.read() or '{"error": "The work was cut short. Run again, which finishes it."}')
    os.waitpid(child, 0)
    if "traceback" in answer:
        raise RuntimeError(f"The process of user {user.uid if user else os.geteuid()} failed:\n{answer['traceback']}")
    if "error" in answer:
        raise GpuFleetError(answer["error"])
    return answer["result"]


def _attempt(work: Callable[[], Any]) -> dict[str, Any]:
    try:
        return {"result": work()}
    except GpuFleetError as error:
        return {"error": str(error)}
    except (OSError, UnicodeError) as error:
        return {"error": f"{error}. Mend that on the host and run again."}
    except Exception:  # a fault of ours, which running again would not mend
        return {"traceback": traceback.format_exc()}
