# Targets: cpu (the default), cuda and train. Build from the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t mixergan:cpu .

FROM python:3.11-slim AS base
ENV PATH=/opt/mixergan/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
ENV MIXERGAN_HOME=/data MIXERGAN_HOST=0.0.0.0 HF_HOME=/data/huggingface
RUN useradd --uid 1000 --create-home mixergan && install -d -o mixergan /data
RUN python3 -m venv /opt/mixergan
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=60s CMD ["python3", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('MIXERGAN_PORT', 8000)), 10); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["mixergan"]
CMD ["serve"]

# Each target installs its lock file in a layer of its own, which a change to the code leaves cached.
# scripts/lock writes those files. CUDA's libraries come as wheels, and its driver from the host.
FROM base AS cuda
RUN --mount=source=docker/lock/cuda.txt,target=/lock.txt pip install --no-deps -r /lock.txt
RUN --mount=target=/source,rw pip install --no-deps /source
ENV MIXERGAN_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS train
RUN --mount=source=docker/lock/train.txt,target=/lock.txt pip install --no-deps -r /lock.txt
RUN --mount=target=/source,rw pip install --no-deps /source
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
HEALTHCHECK NONE
USER 1000
CMD ["train", "--help"]

FROM base AS cpu
RUN --mount=source=docker/lock/cpu.txt,target=/lock.txt pip install --no-deps -r /lock.txt
RUN --mount=target=/source,rw pip install --no-deps /source
USER 1000
