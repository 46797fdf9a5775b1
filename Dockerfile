# docker build --target ascend|cuda|cpu .    See docs/deployment.md.
#
# Each target adds ocrserve to its makers' vLLM image. Stages on different bases cannot share
# instructions, so the work is in deploy/docker and a test keeps the three stages alike.
# --build-arg OFFICE=true adds LibreOffice, and turns the conversion of Office files on.
# Ascend leads them because a Docker without BuildKit builds every stage up to the target.

# For A3, append -a3. The images of vllm-ascend 0.23 and 0.35 work too.
ARG ASCEND_BASE=quay.io/ascend/vllm-ascend:v0.30.0.post2
ARG CUDA_BASE=docker.io/vllm/vllm-openai:v0.30.0
ARG CPU_BASE=docker.io/vllm/vllm-openai-cpu:v0.30.0
ARG DEBIAN_BASE=docker.io/library/debian:bookworm-slim

# Fonts and an init come from here, because a vLLM image may have no apt, or an Ubuntu whose
# archive has been retired.
FROM ${DEBIAN_BASE} AS debian-files
# Debian removes a version from its archive when it updates the package.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        fonts-dejavu-core fonts-liberation fonts-noto-cjk tini \
    && rm -rf /var/lib/apt/lists/*

FROM ${ASCEND_BASE} AS ascend
ARG PIP_INDEX_URL
ARG APT_MIRROR
ARG OFFICE=false
COPY --from=debian-files /usr/share/fonts /usr/share/fonts
COPY --from=debian-files /usr/bin/tini-static /usr/local/bin/tini
COPY . /usr/src/ocrserve
RUN bash /usr/src/ocrserve/deploy/docker/install.sh
ENV OCRSERVE_HOST=0.0.0.0 OCRSERVE_MODEL=/model OCRSERVE_DATA_DIR=/data OCRSERVE_OFFICE=$OFFICE \
    HOME=/home/ocrserve USER=ocrserve \
    HF_HUB_OFFLINE=1 VLLM_NO_USAGE_STATS=1 ORT_DISABLE_TELEMETRY=1
USER 1000:1000
WORKDIR /home/ocrserve
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=30m CMD ["ocrserve-healthcheck"]
ENTRYPOINT ["tini", "-s", "--", "ocrserve-entrypoint"]
CMD ["serve"]

FROM ${CUDA_BASE} AS cuda
ARG PIP_INDEX_URL
ARG APT_MIRROR
ARG OFFICE=false
COPY --from=debian-files /usr/share/fonts /usr/share/fonts
COPY --from=debian-files /usr/bin/tini-static /usr/local/bin/tini
COPY . /usr/src/ocrserve
RUN bash /usr/src/ocrserve/deploy/docker/install.sh
ENV OCRSERVE_HOST=0.0.0.0 OCRSERVE_MODEL=/model OCRSERVE_DATA_DIR=/data OCRSERVE_OFFICE=$OFFICE \
    HOME=/home/ocrserve USER=ocrserve \
    HF_HUB_OFFLINE=1 VLLM_NO_USAGE_STATS=1 ORT_DISABLE_TELEMETRY=1
USER 1000:1000
WORKDIR /home/ocrserve
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=30m CMD ["ocrserve-healthcheck"]
ENTRYPOINT ["tini", "-s", "--", "ocrserve-entrypoint"]
CMD ["serve"]

FROM ${CPU_BASE} AS cpu
ARG PIP_INDEX_URL
ARG APT_MIRROR
ARG OFFICE=false
COPY --from=debian-files /usr/share/fonts /usr/share/fonts
COPY --from=debian-files /usr/bin/tini-static /usr/local/bin/tini
COPY . /usr/src/ocrserve
RUN bash /usr/src/ocrserve/deploy/docker/install.sh
ENV OCRSERVE_HOST=0.0.0.0 OCRSERVE_MODEL=/model OCRSERVE_DATA_DIR=/data OCRSERVE_OFFICE=$OFFICE \
    HOME=/home/ocrserve USER=ocrserve \
    HF_HUB_OFFLINE=1 VLLM_NO_USAGE_STATS=1 ORT_DISABLE_TELEMETRY=1
USER 1000:1000
WORKDIR /home/ocrserve
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=30m CMD ["ocrserve-healthcheck"]
ENTRYPOINT ["tini", "-s", "--", "ocrserve-entrypoint"]
CMD ["serve"]
