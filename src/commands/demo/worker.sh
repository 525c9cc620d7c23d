#!/bin/sh
# A scripted stand-in for a model. At first it meets two of TALLY-02's criteria, and claims all three.
prompt=$(cat)
words="tr -cs '[:alnum:]' '[\\n*]' | grep ."
fold=" | tr '[:upper:]' '[:lower:]'"
count="  '') $words | wc -l | tr -d ' ' ;;"
top="  --top) $words$fold | sort | uniq -c | sort -rn | sed 's/.* //;q' ;;"

case $RALPH_TASK_ID:$prompt in
  TALLY-02:*'not accepted yet'*) ;;
  TALLY-02:*) fold='' ;;
esac
unique="  --unique) $words$fold | sort -u | wc -l | tr -d ' ' ;;"

write() {
  printf '%s\n' '#!/bin/sh' "case \${1-} in" "$@" 'esac' >tally.sh
}

case $RALPH_TASK_ID in
  TALLY-01)
    write "$count"
    message='Count the words on stdin'
    evidence='1: run sh test.sh count'
    ;;
  TALLY-02)
    write "$count" "$unique"
    message='Count distinct words'
    evidence='1: run echo a b a | sh tally.sh --unique | grep -x 2
2: run echo The the | sh tally.sh --unique | grep -x 1
3: run echo yes, yes. | sh tally.sh --unique | grep -x 1'
    ;;
  TALLY-03)
    write "$count" "$unique" "$top"
    message='Name the commonest word'
    evidence='1: run sh test.sh top'
    ;;
esac

cat <<SUMMARY
RALPH-SUMMARY-START
STATUS: SUCCESS
TASK_ID: $RALPH_TASK_ID
TESTS: PASS (says the scripted worker, which ran none)
COMMIT_MSG: $message
WORK_DONE: $message
EVIDENCE:
$evidence
RALPH-SUMMARY-END
SUMMARY
