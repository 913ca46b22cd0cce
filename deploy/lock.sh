#!/bin/sh
# Writes requirements.lock, which pip reads as constraints: it fixes versions and installs nothing itself.
# Pins stay as they are unless uv is told otherwise: `make lock ARGS="--upgrade-package polars"`.
set -eu

uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
    --no-annotate --custom-compile-command "make lock" --output-file requirements.lock "$@"

# Only PyTorch's CUDA build wants these, and it chooses their versions itself.
pins=$(grep -vE '^(cuda-|nvidia-|triton==)' requirements.lock)
echo "$pins" > requirements.lock

# Every supported platform must have a wheel of each pin, on the oldest and the newest Python.
export MACOSX_DEPLOYMENT_TARGET=14.0
for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
    for python in 3.11 3.14; do
        echo "Checking Python $python on $platform"
        uv pip compile --quiet pyproject.toml --constraints requirements.lock --only-binary :all: \
            --python-platform "$platform" --python-version "$python" >/dev/null
    done
done
