#!/bin/sh
# The suite's CI job. It exits 0, 1 for a violation or any other failure, or 75 if only
# calibration failed, though the suite itself can say only 0 or 1.
#
#   sh ci.sh
#   NPU_FAULT=read-waits sh ci.sh
#   NPU_FAULT=launch-blocks sh ci.sh

cd "$(dirname "$0")" || exit 1
python=${PYTHON:-python3}
out=$(mktemp -d) || exit 1  # empty, so that no earlier job's results are counted
echo "Results are in $out"

export NPU_RUNTIME="$out/runtime.so"
c++ -O2 -std=c++17 -pthread -shared -fPIC runtime.cpp -o "$NPU_RUNTIME" || exit 1

# A variable reaches the children where a flag does not, and {pid} gives each its own file.
CALIBRATE_JSON="$out/{pid}.json" "$python" -m pytest || "$python" -m calibrate status "$out"/*.json
