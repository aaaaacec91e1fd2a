# shellcheck shell=bash
# Keeps a copy of the environment file at the end of .env, where a command in a terminal and a backup find it.
# Usage: bash copy-environment.sh ENVIRONMENT_FILE DOT_ENV
set -euo pipefail
umask 077
first='# From environmentFile. Each start rewrites this part.'
last='# The end of environmentFile.'

touch "$2"
{
    awk -v first="$first" -v last="$last" '$0 == first { ours = 1 } !ours { print } $0 == last { ours = 0 }' "$2"
    echo "$first"
    awk '{ print }' "$1"
    echo "$last"
} >"$2.new"
mv "$2.new" "$2"
