# Three images: `web` has no torch, `worker` has its CPU build, and `gpu-worker` its CUDA build and EGL.
FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt PYTHONUNBUFFERED=1 PACACT_HOME=/data
RUN useradd --uid 1000 --create-home pacact && install -d -o pacact -g pacact -m 700 /data
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*(line for line in tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'] if not line.startswith('torch')), sep='\n')" > without-torch.txt \
    && pip install --requirement without-torch.txt

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM base AS web
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER pacact
WORKDIR /data
EXPOSE 8000
CMD ["pacact", "serve", "--no-worker", "--host", "0.0.0.0"]

FROM base AS with-egl
RUN apt-get update \
    && apt-get install -y --no-install-recommends libegl1 libopengl0 libegl-mesa0 libgl1-mesa-dri \
    && rm -rf /var/lib/apt/lists/*

FROM with-egl AS worker
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch && pip install torch
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER pacact
WORKDIR /data
CMD ["pacact", "worker"]

FROM with-egl AS gpu-worker
RUN pip install torch
# The container toolkit mounts NVIDIA's EGL library. This file makes the loader try it before Mesa's.
RUN echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}' \
    > /usr/share/glvnd/egl_vendor.d/10_nvidia.json
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER pacact
WORKDIR /data
CMD ["pacact", "worker"]
