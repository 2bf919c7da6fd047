# One image for the site (`serve`) and the standalone worker (`runworker`).
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# Set EXTRAS to "server,heic" to read HEIC photos too. That adds a library under the GPL.
# Set it to "server,sentry" to be able to use SENTRY_DSN.
ARG EXTRAS=server
COPY . /source
RUN python3 -m venv /opt/eventail \
    && /opt/eventail/bin/pip install --no-cache-dir \
        --constraint /source/requirements.txt "/source[${EXTRAS}]" \
    && /opt/eventail/bin/pip uninstall --yes pip setuptools
# The settings do not load without these two variables, though collectstatic uses neither.
RUN DATABASE_URL=postgres:///unused SECRET_KEY=unused \
    /opt/eventail/bin/eventail collectstatic --no-input

FROM ${BASE}
RUN useradd --uid 10001 --home-dir /data --no-create-home eventail \
    && install --directory --owner eventail /data
COPY --from=build /opt/eventail /opt/eventail
ENV PATH=/opt/eventail/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    DATA_DIR=/data \
    HOST=0.0.0.0 \
    LOG_FORMAT=json
USER 10001
WORKDIR /data
EXPOSE 3000
# The command runs without a shell, so that it receives SIGTERM itself and can let jobs finish.
ENTRYPOINT ["eventail"]
CMD ["serve"]
