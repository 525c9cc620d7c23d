# What jq has and jaq lacks or does differently. A definition sees only those above it.

# Printing
def _tojson: tojson;
def tojson: _printable | _tojson;
def tostring: if isstring then . else tojson end;
def @text: tostring;
def @json: tojson;
def _cannot($what): error("\(type) (\(tojson)) \($what)");
def _array: if isarray then . else _cannot("is not an array") end;
def _cell(text):
  if . == null then ""
  elif isstring then text
  elif isarray or isobject then _cannot("is not valid in a row")
  else tostring end;
def join($s): reduce (.[] | _cell(.)) as $x (null; if . == null then $x else . + $s + $x end) // "";
def _swap($from; $to): . / $from | join($to);
def _escaped: _swap("\\"; "\\\\") | _swap("\t"; "\\t") | _swap("\r"; "\\r") | _swap("\n"; "\\n");
def @tsv: _array | map(_cell(_escaped)) | join("\t");
def @csv: _array | map(_cell("\"" + _swap("\""; "\"\"") + "\"")) | join(",");
def _word: if isstring then "'\(escape_sh)'" elif . < [] then tojson else _cannot("is no word") end;
def @sh: [if isarray then .[] end | _word] | join(" ");
def todate: floor | todateiso8601;
def @html: tostring | escape_html;
def @uri: tostring | encode_uri;
def @base64: tostring | encode_base64;

# Reading
def fromjson: _parse_json;
def tonumber: if isnumber then . else _parse_number end;
def toboolean:
  if . == true or . == "true" then true
  elif . == false or . == "false" then false
  else _cannot("cannot be parsed as a boolean") end;
def inputs: empty;
def input: error("no more inputs");

# What the rewritten syntax calls
def _key(f): f | if isstring then . else _cannot("cannot be an object's key") end;
def _negate(f): f | if isnumber then -. else _cannot("cannot be negated") end;
def _at($key):
  if $key | isstring then .[$key]
  elif isobject then _cannot("has no key \($key | tojson)")
  elif $key | isnumber then .[$key | if isnan then 1e18 end | trunc | floor]
  elif ($key | isobject) or (isarray and ($key | isarray)) then .[$key]
  else _cannot("has no index \($key | tojson)") end;
def _bound(rounded): if isnumber then (if isnan then null else rounded end) end;
def _slice($from; $to):
  if isobject then _cannot("cannot be sliced")
  else .[{start: ($from | _bound(floor)), end: ($to | _bound(ceil))}] end;
def _update(paths; change): _update_at([path(paths)]; change);

# Paths
def getpath($path): reduce ($path | _array[]) as $key (.; _at($key));
def setpath($path; $value): _setpath($path; $value);
def delpaths($paths): _delpaths($paths);
def del(f): _delpaths([path(f)]);
def pick(f): reduce path_value(f) as [$path, $value] (null; _setpath($path; $value));
def map_values(f): _update(.[]; f);
def leaf_paths: paths(scalars);

# Objects
def _entry: {(_key(.key // .Key // .name // .Name)): (if has("value") then .value else .Value end)};
def from_entries: add({}, (.[] | _entry));
def with_entries(f): to_entries | map(f) | from_entries;
def _has($key): has($key);
def has($key):
  if . == null then false
  elif isobject and ($key | isstring) then _has($key)
  elif isarray and ($key | isnumber) then 0 <= $key and $key < length
  else _cannot("cannot have the key \($key | tojson)") end;
def in(parent): . as $key | parent | has($key);
def IN(s): any(s == .; .);
def IN(source; s): any(source == s; .);
def INDEX(stream; key): reduce stream as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);

# Lists, which may be missing
def _indices($x): indices($x);
def indices($x): if . == null then null elif isobject then _at($x) else _indices($x) end;
def index($x): indices($x) | .[0];
def rindex($x): indices($x) | .[-1];
def _contains($x): contains($x);
def contains($x):
  if type == ($x | type) then _contains($x) else _cannot("cannot contain \($x | tojson)") end;
def inside(whole): . as $part | whole | contains($part);
def _reverse: reverse;
def reverse: if length == 0 then [] else _reverse end;
def _flat($depth): .[] | if isarray and $depth != 0 then _flat($depth - 1) end;
def flatten: [_flat(-1)];
def flatten($depth):
  if $depth < 0 then error("flatten depth must not be negative") else [_flat($depth)] end;
def nth($n): _at($n);
def first: _at(0);
def last: _at(-1);
def transpose: . as $rows | [range(map(length) | max // 0) as $i | $rows | map(_at($i))];

# Streams
def _count($n; $complaint): if $n < 0 then error($complaint) else $n end;
def _limit($n; f): limit($n; f);
def limit($n; f): _limit(_count($n; "limit doesn't support negative count"); f);
def _skip($n; f): skip($n; f);
def skip($n; f): _skip(_count($n; "skip doesn't support negative count"); f);
def nth($n; f): first(_skip(_count($n; "nth doesn't support negative indices"); f));

# Text
def trimstr($s): ltrimstr($s) | rtrimstr($s);
def match($re; $flags): _matches($re; "" + $flags)[];
def match($re): if $re | isarray then match($re[0]; $re[1]) else match($re; null) end;
def test($re; $flags): isempty(match($re; $flags)) | not;
def test($re): isempty(match($re)) | not;
def _named: add({}, (.captures[] | select(.name) | {(.name): .string}));
def capture($re; $flags): match($re; $flags) | _named;
def capture($re): match($re) | _named;
def scan($re; $flags):
  match($re; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan($re): scan($re; null);
def _between($matches):
  ([0] + ($matches | map(.offset + .length))) as $starts
  | [range($starts | length) as $i | .[$starts[$i]:$matches[$i].offset]];
def split($re; $flags): _between([match($re; "g" + $flags)]);
def splits($re; $flags): split($re; $flags)[];
def splits($re): splits($re; null);
# The n-th result has the n-th replacement of every match.
def sub($re; replacement; $flags):
  [match($re; $flags)] as $matches
  | _between($matches) as $kept
  | ($matches | map([_named | replacement])) as $new
  | (range($new | map(length) | max // 0) as $n
    | add(range($kept | length) as $i | $kept[$i] + $new[$i][$n])) // .;
def sub($re; replacement): sub($re; replacement; null);
def gsub($re; replacement; $flags): sub($re; replacement; "g" + $flags);
def gsub($re; replacement): sub($re; replacement; "g");
