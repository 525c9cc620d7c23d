#!/bin/sh
# Speaks the Agent Client Protocol for the scripted worker, since only a session gets a repair.
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$request" "$1"; }

while read -r line; do
  request=$(printf '%s' "$line" | sed 's/^{"id":\([0-9]*\).*/\1/')
  case $line in
    *'"method":"initialize"'*) reply '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    *'"method":"session/prompt"'*)
      said=$(printf '%s' "$line" | sh "${0%/*}/scripted-worker.sh" | sed 's/$/\\n/' | tr -d '\n')
      update='{"sessionUpdate":"agent_message_chunk","content":{"text":"'$said'"}}'
      printf '{"method":"session/update","params":{"update":%s}}\n' "$update"
      reply '{"stopReason":"end_turn"}'
      ;;
    *) reply '{"sessionId":"demo"}' ;;
  esac
done
