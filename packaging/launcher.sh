#!/bin/sh
# Starts the program of this file's name, from the npm package for this machine.
# It becomes that program, so signals, the exit code and the terminal pass through unchanged.
case $(uname -sm) in
  'Linux x86_64') platform=linux-x64 ;;
  'Linux aarch64') platform=linux-arm64 ;;
  'Darwin x86_64') platform=darwin-x64 ;;
  'Darwin arm64') platform=darwin-arm64 ;;
  *) platform=none ;;
esac

# Look where Node would. On a Mac, npm may have run under Rosetta while we do not, or the reverse.
launcher=$(readlink -f "$0")
folder=${launcher%/*}
while [ -n "$folder" ]; do
  for package in "workboard-$platform" "workboard-${platform%-*}-arm64" "workboard-${platform%-*}-x64"; do
    program=$folder/node_modules/$package/bin/${launcher##*/}
    [ ! -x "$program" ] || exec "$program" "$@"
  done
  folder=${folder%/*}
done

echo "error: the npm package workboard-$platform, which holds the programs, is not installed" >&2
echo "hint: install workboard again with its optional dependencies; it runs on Linux and macOS" >&2
exit 1
