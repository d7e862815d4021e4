# Terret's image: the controller, the gateway and the runtimes. See docs/kubernetes.md.
# A run has only the toolchains of its image, so choose a base that has your project's, or add them on top.
ARG BASE=docker.io/library/python:3.11-slim
ARG NODE=docker.io/library/node:24-slim
FROM ${NODE} AS node
FROM ${BASE}

RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends \
        ca-certificates git libatomic1 libstdc++6 openssh-client patch tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home agent \
    && install -d -o agent -g agent /workspace

COPY pyproject.toml uv.lock README.md /build/
COPY src /build/src
RUN python3 -m venv /build/uv \
    && /build/uv/bin/pip install --quiet --no-cache-dir uv \
    && UV_PROJECT_ENVIRONMENT=/opt/terret /build/uv/bin/uv sync --project /build --python python3 --no-cache \
        --locked --no-dev --no-editable --extra kubernetes \
    && rm -rf /build \
    && python3 -m compileall -q -x '/tests?/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

ENV PATH=/opt/terret/bin:/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8

# Vendors' agents, such as "claude codex".
ARG RUNTIMES=""
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -sf ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && python -m terret.runtimes.into_image ${RUNTIMES} \
    && rm -rf /root/.npm /root/.cache

USER 1000:1000
ENTRYPOINT ["terret"]
