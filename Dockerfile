ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/comitia
COPY requirements/run.txt /src/requirements/
RUN /opt/comitia/bin/pip install --no-cache-dir -r /src/requirements/run.txt
COPY . /src
RUN /opt/comitia/bin/pip install --no-cache-dir --no-deps /src

FROM ${BASE}
COPY --from=build /opt/comitia /opt/comitia
RUN useradd --create-home --uid 10001 comitia && install -d -o comitia /data
USER comitia
ENV PATH=/opt/comitia/bin:$PATH COMITIA_DATA_DIR=/data
# The compiled kernels suit the CPU that builds the image; on another kind, the first start compiles its own.
RUN python -c "import ensembles; ensembles.warm_up(training=True)"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=90s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["comitia"]
CMD ["serve", "--host", "0.0.0.0"]
