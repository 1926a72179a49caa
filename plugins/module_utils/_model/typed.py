"""TypedDict, also where hosts have Python 3.7. At run time the facts are plain dictionaries, which is to say JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING

__all__ = ["TypedDict"]

if TYPE_CHECKING:
    from typing import TypedDict
else:

    class TypedDict:
        def __init_subclass__(cls, total: bool = True) -> None:
            """Such a class only describes dictionaries. It is never called."""
