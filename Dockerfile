# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/comitia
COPY requirements/run.txt /src/requirements/
RUN /opt/comitia/bin/pip install -r /src/requirements/run.txt
COPY . /src
RUN /opt/comitia/bin/pip install --no-deps /src && /opt/comitia/bin/pip uninstall --yes pip setuptools \
    && cd /opt/comitia/lib/python3*/site-packages \
    && rm -rf numba/tests numba/cuda/tests pyarrow/tests pyarrow/include

FROM ${BASE}
RUN useradd --create-home --uid 10001 comitia && install -d -o comitia /data /var/cache/comitia
COPY --from=build /opt/comitia /opt/comitia
USER 10001
WORKDIR /data
ENV PATH=/opt/comitia/bin:/usr/local/bin:/usr/bin:/bin COMITIA_DATA_DIR=/data NUMBA_CACHE_DIR=/var/cache/comitia
# These kernels suit the CPU that builds the image. On another kind, the first start compiles its own.
RUN python -c "import ensembles; ensembles.warm_up()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
ENTRYPOINT ["comitia"]
CMD ["serve", "--host", "0.0.0.0"]
