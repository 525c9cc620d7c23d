# What jq has and jaq lacks or does differently.
def _whole: if isnumber and isfinite and . == floor and abs < 1e15 then floor end;
def _tostring: tostring;
def tostring: _whole | _tostring;
def @text: tostring;
def _cell(text): if . == null then "" elif isstring then text
  elif isarray or isobject then error("\(type) (\(tojson)) is not valid in a row") else tostring end;
def join($s): reduce (.[] | _cell(.)) as $x (null; if . == null then $x else . + $s + $x end) // "";
def _swap($from; $to): . / $from | join($to);
def @tsv: map(_cell(_swap("\\"; "\\\\") | _swap("\t"; "\\t") | _swap("\r"; "\\r") | _swap("\n"; "\\n"))) | join("\t");
def @csv: map(_cell("\"" + _swap("\""; "\"\"") + "\"")) | join(",");
def IN(s): any(s == .; .);
def IN(source; s): any(source == s; .);
def INDEX(stream; key): reduce stream as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def inputs: empty;
def input: error("no more inputs");
def leaf_paths: paths(scalars);
def _del($p): if $p == [] then null elif . == null then .
  elif ($p | length) > 1 then (if .[$p[0]] != null then .[$p[0]] |= _del($p[1:]) end)
  elif isobject then with_entries(select(.key != $p[0])) else .[$p[0]] |= empty end;
def delpaths($paths): reduce ($paths | unique | reverse[]) as $p (.; _del($p));
def del(f): delpaths([path(f)]);
def setpath($p; $x): if $p == [] then $x elif $p[0] | isstring then (. // {}) | .[$p[0]] |= setpath($p[1:]; $x)
  else (. // []) | . + [range(length; $p[0] + 1) | null] | .[$p[0]] |= setpath($p[1:]; $x) end;
