#!/bin/sh
# Works a board as one of many hosts. Arguments go to `ralphloop start-task --shared`.
#
#   REPOSITORY  the URL to clone; leave it out inside a clone
#   BRANCH      the branch to work on, if not the remote's default
#   GIT_TOKEN   a token that may push, for an https URL
set -eu

if [ -n "${GIT_TOKEN-}" ]; then
  # The token stays in the environment: not in the URL, the arguments or a file.
  # shellcheck disable=SC2016
  git config --global credential.helper '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'
fi
if [ -n "${REPOSITORY-}" ]; then
  [ -d project/.git ] || git clone --quiet ${BRANCH:+--branch "$BRANCH"} -- "$REPOSITORY" project
  cd project
fi
git config user.name >/dev/null || git config user.name ralphloop
git config user.email >/dev/null || git config user.email ralphloop@localhost

ralphloop start-task --shared --keep-going "$@" &
monitor=$!
# On TERM the monitor pushes its unfinished work, so it is waited for again.
trap 'kill -TERM "$monitor" 2>/dev/null || true' TERM INT
status=0
wait "$monitor" || status=$?
while kill -0 "$monitor" 2>/dev/null; do
  status=0
  wait "$monitor" || status=$?
done

# 3 says that a task waits for a person. As a failure it would end the other hosts' work.
[ "$status" -eq 3 ] || exit "$status"
