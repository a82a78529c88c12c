# The HTTP server. docs/reference/self-hosting.md says how to run it.
# Any base will do that has a shell, and Python 3.11 or later with venv.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# Such as semantic, with commas between.
ARG EXTRAS=
COPY . /source
RUN python3 -m venv /opt/rethread \
    && /opt/rethread/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"

FROM ${BASE}
COPY --from=build /opt/rethread /opt/rethread
RUN install -d -o 10001 -g 10001 -m 700 /data
ENV PATH=/opt/rethread/bin:$PATH HOME=/data RETHREAD_HOME=/data
USER 10001:10001
VOLUME /data
EXPOSE 7337
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "from http.client import HTTPConnection as Connection; server = Connection('127.0.0.1', 7337); server.request('GET', '/health'); raise SystemExit(server.getresponse().status != 200)"]
ENTRYPOINT ["rethread", "serve", "--http", "--host", "0.0.0.0"]
