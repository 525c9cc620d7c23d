# shellcheck shell=sh
# The start of every scripted worker: the stand-in for a model. $OUT is a folder outside the repository.
id=${RALPH_TASK_ID-}

# Keeps the prompt, and notes the launch.
listen() {
  prompt=$(cat)
  printf '%s\n' "$prompt" >"$OUT/prompt-${RALPH_CYCLE-0}"
  printf '%s\n' "$prompt" >"$OUT/prompt"
  echo "${id:--}" >>"$OUT/launches"
}

# summary STATUS [LINE...]
summary() {
  status=$1
  shift
  printf '%s\n' RALPH-SUMMARY-START "STATUS: $status" "$@" RALPH-SUMMARY-END
}

ok() { summary SUCCESS "$@"; }
blocked() { summary BLOCKED "FAILURE_REASON: $1"; }
work() { echo "work on $id" >"$id.txt"; }
first() { [ "$RALPH_ATTEMPT" = 1 ]; }
once() { mkdir "$OUT/once-$1" 2>/dev/null; }
as_person() { env -u RALPH_TASK_ID "$@"; }
signal() { touch "$OUT/$1"; }
# Gives up after some minutes, so that a test that is killed leaves nothing running for ever.
await() {
  polls=0
  until [ -e "$OUT/$1" ]; do
    [ $((polls += 1)) -lt 9000 ] || exit 1
    sleep 0.02
  done
}
hang() { echo $$ >"$OUT/pid.new" && mv "$OUT/pid.new" "$OUT/pid" && await never; }

# Wraps stdin as the result event of Claude Code's stream.
result() {
  printf '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":%s,"usage":{"input_tokens":7,"output_tokens":3},"result":"%s"}\n' \
    "${1-0.5}" "$(sed 's/$/\\n/' | tr -d '\n')"
}

# limited [MESSAGE]: Claude Code at a usage limit.
limited() {
  printf '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"%s"}\n' "${1-Slow down}"
  exit 1
}
