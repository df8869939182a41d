# From the repository's root: docker build --file deploy/Dockerfile --tag filter-service .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=articles,chat,kafka,postgres
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY filter_service filter_service
RUN python -m venv /opt/filter-service \
    && /opt/filter-service/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /data --create-home --skel /dev/null filter-service
COPY --from=build /opt/filter-service /opt/filter-service
ENV PATH=/opt/filter-service/bin:$PATH \
    NUMBA_CACHE_DIR=/data/cache \
    FILTER_SERVICE_DB=/data/filter-service.db \
    FILTER_SERVICE_HOST=0.0.0.0 \
    FILTER_SERVICE_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["filter-service"]
CMD ["serve"]
