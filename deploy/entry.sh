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

# exec, so that the engine's TERM reaches the monitor, which then pushes unfinished work.
exec ralphloop start-task --shared --keep-going "$@"
