"""The releases of cuDNN that a host's CUDA, glibc, GPUs and driver allow."""

from __future__ import annotations

from collections.abc import Sequence

from .._specifier import Specifier
from .compatibility import cudnn_range, is_at_least


def cudnn_ranges(
    major: str, glibc: str | None, capabilities: Sequence[str], driver: str | None
) -> dict[str, Specifier]:
    """By the words for what sets each. `major` is CUDA's, and the oldest of `capabilities` comes first."""
    ranges = {}
    if major:
        ranges[f"CUDA {major}"] = cudnn_range(lambda row: int(major) in row["cuda"])
    if glibc:
        ranges[f"glibc {glibc}"] = cudnn_range(lambda row: is_at_least(glibc, row["glibc"]))
    if capabilities:
        ranges[f"a GPU of compute capability {capabilities[0]}"] = cudnn_range(
            lambda row: is_at_least(capabilities[0], row["lowest"])
        )
    if driver and major:
        ranges[f"driver {driver} with CUDA {major}"] = cudnn_range(
            lambda row: is_at_least(driver, row.get("drivers", {}).get(major, "0"))
        )
    return {what: allowed for what, allowed in ranges.items() if allowed}
