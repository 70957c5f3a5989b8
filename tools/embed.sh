#!/bin/sh
# embed.sh NAME FILE: prints C that defines `const char NAME[]` as the file's text. The build runs it.
set -eu

echo "const char $1[] = {"
od -An -v -tx1 "$2" | sed "s/ \(..\)/'\\\\x\1',/g"
echo "0 };"
