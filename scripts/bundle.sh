#!/usr/bin/env bash
# Gathers stripped binaries in dist/, for a GPU machine that has no Rust toolchain.
#
#   scripts/bundle.sh [tests] [benches] [examples]     the default is all three
#
#   dist/suite   the integration tests, with their fixtures inside; dist/gpu-suite.sh runs their GPU half
#   dist/unit    the unit tests
#   dist/speed   the benchmarks
#   dist/headline and the other examples
set -euo pipefail
cd "$(dirname "$0")/.."

# Builds with the cargo arguments given, and copies each executable without its hash.
gather() {
    cargo "$@" --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
        while read -r path; do
            name=$(basename "$path" | sed -E 's/-[0-9a-f]{16}$//; s/^cuarray$/unit/')
            strip -o "dist/$name" "$path"
        done
}

[[ $# -gt 0 ]] || set -- tests benches examples
mkdir -p dist
for part; do
    case $part in
    tests)
        gather test --all-features --no-run --lib
        # Unoptimised, the references take longer than the GPU and its sanitizers do.
        gather test --release --all-features --no-run --test suite
        cp scripts/gpu-suite.sh dist/
        ;;
    benches) gather build --release --all-features --bench speed ;;
    examples) gather build --release --examples ;;
    *)
        echo "unknown part '$part': it must be tests, benches or examples" >&2
        exit 2
        ;;
    esac
done
du -ch dist/*
