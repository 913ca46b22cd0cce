ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

# PyTorch's default build for Linux brings several GB of CUDA. Its makers' index has the CPU build.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/remem/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1

WORKDIR /src
COPY pyproject.toml requirements.lock ./
RUN python3 -m venv /opt/remem \
    && pip install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "$(grep '^torch==' requirements.lock)" \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > needed.txt \
    && pip install -c requirements.lock -r needed.txt
COPY README.md LICENSE ./
COPY shared shared
COPY services services
COPY deploy/probe.py /probe.py
RUN pip install --no-deps . && useradd --uid 10001 --home-dir /data --no-create-home remem && install -d -m 700 -o remem /data

USER 10001
WORKDIR /data
ENV REMEM_HOME=/data XDG_CACHE_HOME=/data/cache
ENTRYPOINT ["remem"]
CMD ["--help"]
