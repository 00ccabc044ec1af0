#!/usr/bin/env bash
# SRBench runs this in the method's environment. madgp is on no package index, so it comes from
# MADGP_SOURCE (anything that pip takes), or else from the wheel that add_to.sh put here.
set -euo pipefail
cd "$(dirname "$0")"
wheels=(madgp-*.whl)
if [ -z "${MADGP_SOURCE:-}" ] && [ ! -e "${wheels[0]}" ]; then
    echo "madgp's wheel is not in $PWD: run srbench/add_to.sh, or set MADGP_SOURCE" >&2
    exit 1
fi
python -m pip install "${MADGP_SOURCE:-./${wheels[0]}}"
# Compiles the search now, which the first timed fit would otherwise pay for.
python -m madgp fit --example
