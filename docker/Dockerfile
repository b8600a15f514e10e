# Build from the repository's root: docker build -f docker/Dockerfile .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY gcsearch gcsearch
COPY sql sql
# Such as "--extra heic --extra neural".
ARG EXTRAS=""
RUN UV_PROJECT_ENVIRONMENT=/opt/gcsearch \
    uv sync --locked --no-default-groups --no-editable --compile-bytecode $EXTRAS

FROM python:3.11-slim
COPY --from=build /opt/gcsearch /opt/gcsearch
RUN useradd --create-home --uid 10001 gcsearch
USER 10001
# A --loader module that is mounted here can be imported.
WORKDIR /home/gcsearch
ENV PATH=/opt/gcsearch/bin:$PATH NUMBA_CACHE_DIR=/home/gcsearch/.cache/numba
ENTRYPOINT ["gcsearch"]
CMD ["worker"]
