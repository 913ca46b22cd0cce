#!/bin/sh
# Installs the wheel, and then the git URL, into a new environment, and there runs a backtest, and the demo
# until it has a fill.
# Both are made from the last commit. Only PyTorch is pinned, so the ranges in pyproject.toml are tried too.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
python=$(sh deploy/find_python.sh ${PYTHON:-})
torch=$(grep '^torch==' requirements.lock)
work=$(mktemp -d)
demo=""
trap '[ -z "$demo" ] || kill "$demo"; rm -rf "$work"' EXIT
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

check() {
    name=$1 source=$2
    "$python" -m venv "$work/$name"
    bin=$work/$name/bin home=$work/$name-home
    "$bin/pip" install -q --no-compile --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "$torch"
    "$bin/pip" install -q --no-compile "$source"
    "$bin/pip" check
    (
        mkdir "$work/$name-trial" && cd "$work/$name-trial"
        "$bin/remem" --version
        "$bin/remem" data sample --out sample > /dev/null
        "$bin/remem" new strategy mine > /dev/null
        "$bin/remem" backtest --data sample --strategy mine.py --no-store --report report.html | grep 'after costs'
    )
    (cd "$work" && exec "$bin/remem" demo --home "$home" --port 0 --speed max) > "$work/$name.log" 2>&1 &
    demo=$!
    for _ in $(seq 600); do
        if grep -q ' BUY ' "$work/$name.log" || ! kill -0 "$demo"; then break; fi
        sleep 2
    done
    grep ' BUY ' "$work/$name.log" | head -1 | grep . || { cat "$work/$name.log"; exit 1; }
    (cd "$work" && "$bin/remem" status --home "$home" > /dev/null)
    kill "$demo" && wait "$demo"
    demo=""
    "$bin/remem" verify --home "$home"
    echo "The $name install runs a backtest and the demo."
    rm -rf "${work:?}/$name"
}

"$python" -m pip wheel -q --no-deps --wheel-dir "$work" "git+file://$checkout"
check wheel "$(echo "$work"/*.whl)"
check git "git+file://$checkout"
