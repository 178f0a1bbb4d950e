# docker compose up                     the service, on a CPU
# docker compose up gpu                 the service, on the host's GPU
# docker compose up api worker          the cluster profile: API on 8001, two workers, PostgreSQL
# docker compose run --rm train ...     training
# Settings go in a file named .env beside this one. docs/deployment.md has the rest.
name: mixergan

x-mixergan: &mixergan
  build: {context: ., dockerfile: docker/Dockerfile, target: cpu}
  env_file: [{path: .env, required: false}]
  volumes: [data:/data]
  restart: unless-stopped
  stop_grace_period: 70s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A container has to listen on all of its own addresses. It is let off having keys only while its
# port is published on loopback: once PUBLISH_ON is set, the last flag below takes that back.
x-server: &server
  <<: *mixergan
  ports: ["${PUBLISH_ON:-127.0.0.1}:${PUBLISH_PORT:-8000}:8000"]
  environment: &listening {MIXERGAN_HOST: 0.0.0.0, MIXERGAN_PORT: "8000"}
  command: serve --allow-anonymous ${PUBLISH_ON:+--no-allow-anonymous}

x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

x-cluster: &cluster
  profiles: [cluster]
  depends_on: {postgres: {condition: service_healthy}}
  networks: [default, database]

x-database: &database
  MIXERGAN_DATABASE_URL: postgresql://mixergan@postgres/mixergan
  PGPASSWORD: ${POSTGRES_PASSWORD:-mixergan}

services:
  cpu:
    <<: *server

  gpu:
    <<: *server
    profiles: [gpu]
    build: {context: ., dockerfile: docker/Dockerfile, target: cuda}
    environment: {<<: *listening, MIXERGAN_DEVICE: cuda}
    deploy: *gpu

  api:
    <<: [*cluster, *server]
    ports: ["${PUBLISH_ON:-127.0.0.1}:${CLUSTER_PORT:-8001}:8000"]
    environment: {<<: [*listening, *database], MIXERGAN_RUN_JOBS: "false"}

  worker:
    <<: [*cluster, *mixergan]
    command: worker --health-port 8000
    environment: {<<: [*listening, *database]}
    deploy: {replicas: 2}

  postgres:
    profiles: [cluster]
    image: postgres:17
    environment: {POSTGRES_USER: mixergan, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:-mixergan}"}
    networks: [database]
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, mixergan], interval: 2s, retries: 30}

  train:
    <<: *mixergan
    profiles: [train]
    build: {context: ., dockerfile: docker/Dockerfile, target: train}
    volumes: [data:/data, "${DATASETS:-./datasets}:/datasets:ro"]
    environment: {MIXERGAN_DEVICE: cuda}
    deploy: *gpu
    init: true  # or, as process 1, Python would ignore SIGTERM
    restart: "no"

networks:
  database: {internal: true}

volumes:
  data:
  postgres:
