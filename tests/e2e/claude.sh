# shellcheck shell=sh
# The start of a scripted `claude`, after worker.sh. It speaks Claude Code's stream, and keeps sessions.
listen
n=$(grep -c . "$OUT/launches")
cp "$OUT/prompt" "$OUT/told-$n"
echo "$*" >"$OUT/argv-$n"
session=s$n
resumed=
case $* in *--resume*)
  resumed=yes
  session=$(echo "$*" | sed 's/.*--resume \([^ ]*\).*/\1/') ;;
esac
echo "$session" >>"$OUT/sessions"

if [ "$resumed" ] && [ -e "$OUT/forget" ]; then
  echo '{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["No conversation found"]}'
  exit 1
fi
echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$session\"}"

# call COMMAND [OUTPUT]
call() {
  calls=$((${calls-0} + 1))
  printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c%s","name":"Bash","input":{"command":"%s"}}]}}\n' "$n$calls" "$1"
  printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c%s","content":"%s"}]}}\n' "$n$calls" "${2-}"
}

# used WEEK [MORE]: the share of the week that is gone. It resets in three days.
used() {
  [ -e "$OUT/resets" ] || echo $(($(date +%s) + 259200)) >"$OUT/resets"
  printf '{"type":"rate_limit_event","rate_limit_info":{%s"unifiedWindows":{"seven_day":{"utilization":%s,"resetsAt":%s}}}}\n' \
    "${2-}" "$1" "$(cat "$OUT/resets")"
}
