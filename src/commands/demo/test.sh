#!/bin/sh
# Usage: sh test.sh count unique top
expect() {
  wanted=$1 input=$2
  shift 2
  got=$(echo "$input" | sh tally.sh "$@")
  if [ "$got" != "$wanted" ]; then
    echo "FAIL: tally $* of '$input': expected $wanted, got $got"
    exit 1
  fi
}

for name in "$@"; do
  case $name in
    count) expect 3 'one two three'; expect 0 '' ;;
    unique) expect 4 'the cat saw the dog' --unique ;;
    top) expect the 'The cat saw the dog' --top ;;
  esac
  echo "ok: $name"
done
