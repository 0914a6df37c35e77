-- Seeded Super Smack files: valid ones full of awkward text, and mangled ones.
local random_smack = {}

local AWKWARD =
  { "end", "]]", "]=]", "[[", "'", '"', "\\", "?", "%s", "%", "é", "\n", "\t", "--", "nil", " ", "a", "\255", "\1" }
local NAMES = { "end", "smack", "print", "var", "control", "nil", "a", "result", "fire", "me", "more", "os", "B_2" }

local function pick(list)
  return list[math.random(#list)]
end

local function awkward()
  local parts = {}
  for index = 1, math.random(0, 4) do
    parts[index] = pick(AWKWARD)
  end
  return table.concat(parts)
end

function random_smack.string(text)
  return '"' .. text:gsub('[\\"]', "\\%0") .. '"'
end
local quoted = random_smack.string

local function main(client, query, label, add)
  local function value()
    return pick {
      "1",
      quoted(awkward()),
      "$1",
      "$0",
      "$v",
      "$v . 2 . $2",
      client .. "::avg_connect_time",
      client .. "::" .. label .. "::q_per_s",
    }
  end
  local function some_statements()
    for _ = 1, math.random(0, 3) do
      add(pick {
        "$" .. pick(NAMES) .. " = " .. value(),
        "$v = " .. value(),
        client .. ".print(" .. value() .. ")",
        client .. ".query(" .. value() .. ")",
        client .. ".sleep(0, " .. value() .. ")",
        client .. ".set_num_rounds(" .. value() .. ")",
        client .. ".unload_query_barrel()",
        client .. ".connect()",
        client .. ".run_save_result(" .. pick { quoted(query), "$1" } .. ", " .. value() .. ")",
      } .. ";")
    end
  end
  add("main { $v = 1; " .. (client .. ".init();"):rep(math.random(2)) .. client .. ".connect();")
  for _ = 1, math.random(0, 2) do
    some_statements()
    add(client .. ".create_threads(" .. value() .. ");")
    some_statements()
    add(client .. ".collect_threads();")
  end
  some_statements()
  add "}"
end

-- Returns the text, and a mark from each of its comments.
function random_smack.file(seed)
  math.randomseed(seed)
  local lines, comments = {}, {}
  local function add(line)
    if math.random(3) == 1 then
      comments[#comments + 1] = ("remark%d."):format(#comments)
      line = ("%s %s %s%s"):format(line, pick { "#", "//" }, comments[#comments], (awkward():gsub("\n", "")))
    end
    lines[#lines + 1] = line
  end
  local client, query, label, dictionary
  for _ = 1, math.random(3) do
    client, query, label, dictionary = pick(NAMES), "q" .. awkward():gsub("%s", ""), pick(NAMES), pick(NAMES)
    add(("dictionary %s {"):format(quoted(dictionary)))
    add(pick {
      ('type "seq"; source_type "list"; source %s;'):format(quoted("a," .. awkward())),
      ('type "rand"; source_type "file"; source %s; delim %s;'):format(quoted("f" .. awkward()), quoted(awkward())),
      'type "unique"; source_type "template"; source "%%u%03ld";',
    })
    add(("} query %s { type %s;"):format(quoted(query), quoted(label)))
    add(('parsed "y"; query %s;'):format(quoted(("%s '$%s' %s"):format(awkward(), dictionary, awkward()))))
    add(("} client %s { user %s; host %s;"):format(quoted(client), quoted(awkward()), quoted(awkward())))
    add(("query_barrel %s; }"):format(quoted(("%d %s -0.5"):format(math.random(0, 2), query))))
    add(("table %s { client %s; create %s;"):format(quoted(awkward()), quoted(client), quoted(awkward())))
    add(('data_file "f"; gen_data_file %s; }'):format(quoted("x" .. awkward())))
  end
  main(client, query, label, add)
  return table.concat(lines, "\n"), comments
end

function random_smack.mangled(seed)
  local text = random_smack.file(seed)
  for _ = 1, math.random(3) do
    local at, from = math.random(#text), math.random(#text)
    local inserted = pick {
      "",
      pick(AWKWARD),
      pick { "{", "}", ";", "$", "::", ".", "(", "99999999999999999999", "\0" },
      text:sub(from, from + 20),
    }
    text = text:sub(1, at) .. inserted .. text:sub(at + 1 + pick { 0, 1, 1, 30 })
  end
  return text
end

function random_smack.large(bytes)
  local blocks, barrel, size = {}, {}, 0
  while size < bytes do
    local n = #blocks + 1
    blocks[n] = ([[dictionary "d%d" { type "rand"; source_type "list"; source "a,b,c"; } // a word
query "q%d" { query "select * from t where a = '$d%d' and b like '$d1%%'"; type "t%d"; parsed "y"; }
]]):format(n, n, n, n % 50)
    barrel[n], size = "1 q" .. n, size + #blocks[n] + 8
  end
  return ([[%sclient "c" { query_barrel "%s"; }
main { c.init(); c.create_threads(1); c.connect(); c.unload_query_barrel(); }]]):format(
    table.concat(blocks),
    table.concat(barrel, " ")
  )
end

return random_smack
