#!/usr/bin/env bash
# Adds madgp, as it is in this clone, to a checkout of SRBench.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
if [ $# -ne 1 ] || [ ! -d "$1/algorithms" ] || [ ! -d "$1/experiment/methods" ]; then
    echo "usage: $0 SRBENCH, where SRBENCH is a checkout with algorithms/ and experiment/" >&2
    exit 2
fi
algorithm=$1/algorithms/madgp method=$1/experiment/methods/madgp
mkdir -p "$algorithm" "$method"
# The method's image is built from that folder alone, so the wheel must lie in it.
rm -f "$algorithm"/madgp-*.whl
python3 -m pip wheel --quiet --no-deps --wheel-dir "$algorithm" "$here/.."
cp "$here"/{environment.yml,install.sh,metadata.yml} "$here/../LICENSE" "$algorithm"
cp "$here/regressor.py" "$method"
touch "$method/__init__.py"
