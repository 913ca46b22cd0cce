#!/bin/sh
# Installs the bot into .venv at the versions in requirements.lock, and shows how far it has got.
# Nothing is compiled ahead: Python compiles the few modules that are used as it first imports them.
set -eu

pip_install() {
    .venv/bin/pip install --disable-pip-version-check --no-compile -c requirements.lock "$@"
}

# uv takes a tenth of pip's time. It tells of each large download. Its list of every package is left out,
# and so is its warning that it copies files where it cannot link them.
uv_install() {
    rm -f .venv/.uv-failed
    { .venv/bin/uv pip install --python .venv -c requirements.lock "$@" 2>&1 ||
        touch .venv/.uv-failed; } |
        while IFS= read -r line; do
            case $line in " "[-+~]" "* | *hardlink* | *UV_LINK_MODE*) ;; *) printf '%s\n' "$line" ;; esac
        done
    [ ! -e .venv/.uv-failed ]
}

# PyTorch is left to pip, whose settings may name a build without CUDA.
echo "[1/2] Installing PyTorch into .venv"
pip_install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

echo "[2/2] Installing the bot and its other packages"
if ! { pip_install -q uv && uv_install -e .; }; then
    echo "uv could not install them, so pip does. That takes a few minutes."
    pip_install -e .
fi
echo "Installed."
