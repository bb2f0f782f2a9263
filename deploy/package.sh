#!/bin/bash
# Packs a built program with its examples, deployment files and manual:
#   package.sh PROGRAM ARCHIVE.tar.gz|ARCHIVE.zip
set -euo pipefail
top=$(dirname "$0")/..
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/agentloop"
cp -r "$1" "$top"/{README.md,LICENSE,CHANGELOG.md,docs,goals,deploy} "$stage/agentloop"
case $2 in
    *.zip) (cd "$stage" && python -m zipfile --create archive agentloop) ;;
    *) tar -czf "$stage/archive" -C "$stage" agentloop ;;
esac
mv "$stage/archive" "$2"
