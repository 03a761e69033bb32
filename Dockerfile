FROM python:3.11-slim-bookworm

# LightGBM needs the system's OpenMP library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home ebbwatch

COPY pyproject.toml README.md LICENSE /src/
COPY ebbwatch /src/ebbwatch
COPY models /src/models
COPY streams /src/streams
RUN pip install --no-cache-dir /src && rm -rf /src

USER 10001
WORKDIR /home/ebbwatch
ENV NUMBA_CACHE_DIR=/home/ebbwatch/.cache/numba PYTHONUNBUFFERED=1

# Compiles the core's kernels into the image. A worker compiles its own few at its first start.
RUN ebbwatch demo --out /tmp/demo && rm -rf /tmp/demo

EXPOSE 6066
ENTRYPOINT ["ebbwatch"]
CMD ["--help"]
