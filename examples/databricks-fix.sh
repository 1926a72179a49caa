#!/bin/bash
# A cluster-scoped init script for Databricks runtime 13 and later: repairs the runtime's Python, and leaves a report.
# With GPUFLEET_ON_FAILURE=stop among the cluster's variables, an error that remains fails the cluster's start.
(
    volume="${GPUFLEET_DIR:?name the folder that has gpufleet.pyz in GPUFLEET_DIR}"
    reports="${GPUFLEET_REPORTS:-$volume/reports}/${DB_CLUSTER_ID:-cluster}/${DB_CONTAINER_IP:-$(hostname)}"
    mkdir -p "$reports" && /databricks/python3/bin/python3 "$volume/gpufleet.pyz" fix /databricks/python3 --yes ${GPUFLEET_QUICK:+--quick} \
        --html "$reports/report.html" --json > "$reports/report.json"
) || [ "${GPUFLEET_ON_FAILURE:-continue}" != stop ]
