# `make up` writes the secrets to .env and starts this. More workers: docker compose up -d --scale worker=4
name: comitia

x-comitia: &comitia
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy }

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: comitia
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run make up}

x-stores: &stores
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  COMITIA_BLOB_URL: s3://comitia
  COMITIA_DATABASE_URL: postgresql://comitia:${POSTGRES_PASSWORD:?run make up}@postgres/comitia

services:
  api:
    <<: *comitia
    command: serve --host 0.0.0.0 --workers 0 --processes ${API_PROCESSES:-1}
    environment:
      <<: *stores
      COMITIA_API_KEYS: ${COMITIA_API_KEYS:?run make up}
      COMITIA_PREDICTION_KEYS: ${COMITIA_PREDICTION_KEYS:-}
      COMITIA_METRICS_KEYS: ${COMITIA_METRICS_KEYS:-}
      COMITIA_ALLOWED_HOSTS: ${COMITIA_ALLOWED_HOSTS:-}
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *comitia
    command: worker
    environment: *stores
    healthcheck:
      test: find /data/heartbeat -mmin -1 | grep -q .
      interval: 10s
      start_period: 120s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: comitia
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which is closed while the image sets up a new database.
      test: pg_isready --host 127.0.0.1 --username comitia
      interval: 3s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only S3 asks for a key, so the master, the volumes and the filer stay on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.iam=false -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["s3:/data"]
    healthcheck:
      # A bucket is a folder of the filer, so the first check that gets through creates it.
      test: >-
        wget -qO /dev/null http://127.0.0.1:8333/healthz &&
        { wget -qO /dev/null http://127.0.0.1:8888/buckets/comitia/ ||
        { echo s3.bucket.create -name comitia | weed shell -master=127.0.0.1:9333; false; }; }
      interval: 3s
      start_period: 60s

volumes:
  postgres:
  s3:
