# From the top of this repository: docker build -f examples/container/Dockerfile .
FROM debian:12-slim

# A build sees no GPU, so the plan is told the oldest driver and GPU that the image will meet.
ARG REQUEST="{gpu_components: cudnn==9.3, gpu_cuda: 12, gpu_assume: {driver: 535, compute_capability: 7.0}}"
ARG MIRROR=https://developer.download.nvidia.com/compute

RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv && rm -r /var/lib/apt/lists/*

# Ansible, its downloads and the report are gone before the layer is made.
RUN --mount=type=bind,target=/src \
    python3 -m venv /tmp/build && /tmp/build/bin/pip install --no-cache-dir -r /src/requirements.txt \
    && cd /src && LC_ALL=C.UTF-8 ANSIBLE_HOME=/tmp/build/home ANSIBLE_REMOTE_TMP=/tmp/build/remote \
    /tmp/build/bin/ansible-playbook -i localhost, -c local gpu.yml -e "$REQUEST" -e gpu_mirror_url="$MIRROR" \
        -e gpu_download_on=controller -e gpu_cache_dir=/tmp/build/cache -e gpu_report_dir=/tmp/build/report \
    && rm -r /tmp/build

# The loader needs no variable. These are for builds, since a container's command is no login shell.
ENV CUDNN_PATH=/opt/gpufleet/current
ENV CPATH=/opt/gpufleet/current/include
ENV LIBRARY_PATH=/opt/gpufleet/current/lib64
