FROM python:3.13-slim

# LightGBM needs OpenMP, and `latecall backup` needs pg_dump for PostgreSQL.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 postgresql-client \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY requirements/runtime.txt .
RUN pip install --no-cache-dir --no-deps --requirement runtime.txt
COPY pyproject.toml README.md ./
COPY app app
RUN pip install --no-cache-dir --no-deps .

RUN useradd --system --uid 10001 latecall && install -d -o latecall /data
USER latecall
# The database and the models folder default to the working directory.
WORKDIR /data
VOLUME /data

EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/health/live', timeout=5)"]
ENTRYPOINT ["latecall"]
CMD ["serve", "--host", "0.0.0.0"]
