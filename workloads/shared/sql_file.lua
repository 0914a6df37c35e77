-- Reads the plain SQL file of the `sql` workload.
local lpeg = require "lpeg"
local smack = require "moonsmack"
local P, S, C, Cc, Cp, Ct = lpeg.P, lpeg.S, lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.Ct

local LIMIT_BYTES = 4 * 2 ^ 20

local function quoted(quote)
  return quote * ("\\\\" + "\\" * P(quote) * -(S " \n;,)" + -1) + (1 - P(quote))) ^ 0 * quote
end
local function token(kind, pattern)
  return Ct(Cp() * Cc(kind) * C(pattern))
end
-- MySQL's # comments, where PostgreSQL's # operators cannot stand: first on a line, or after a statement.
local hash_comment = lpeg.Cmt("#" * -S ">-", function(text, after)
  local before = text:sub(math.max(after - 200, 1), after - 2)
  return (before:find "^[ \t]*$" or before:find "[\n;][ \t]*$") and after
end)
local tokens = Ct(
  (
    token("comment", ("--" + hash_comment) * (1 - P "\n") ^ 0)
    + token("text", "/*" * (1 - P "*/") ^ 0 * "*/" + "$$" * (1 - P "$$") ^ 0 * "$$")
    + token("quoted", quoted "'" + quoted '"' + quoted "`")
    + token("unclosed", S "'\"`" + "/*" + "$$")
    + token("placeholder", "{" * (1 - S "{}\n") ^ 0 * "}")
    + token("end", ";")
    + token("space", S " \t\n" ^ 1)
    + token("text", P(1) * (1 - S "-/$'\"`{; \t\n") ^ 0)
  ) ^ 0
)

local function drawing(dictionary)
  return function()
    return dictionary:next()
  end
end

-- Each takes a placeholder's words, and returns a function that draws its value.
local makers = {}

function makers.list(_, ...)
  return drawing(smack.dictionary { list = { ... } })
end

function makers.file(folder, name, field, delimiter)
  local path = name:find "^/" and name or folder .. name
  return drawing(smack.dictionary { file = path, field = tonumber(field) or field, delimiter = delimiter })
end

function makers.unique(_, start)
  local numbers = smack.dictionary { template = "%d", order = "unique", start = tonumber(start) or start }
  return function()
    return tonumber(numbers:next())
  end
end

for name, distribution in pairs(smack.random) do
  makers[name] = function(_, ...)
    local words = { ... }
    local a, b, c, d = tonumber(words[1]) or words[1], tonumber(words[2]), tonumber(words[3]), tonumber(words[4])
    distribution(a, b, c, d) -- so that a bad range is found now
    return function()
      return distribution(a, b, c, d)
    end
  end
end

local KINDS = "int, float, zipf, pareto, gaussian, hotspot, string, list, file or unique"

local function draw_for(placeholder, folder, refuse)
  local words = {}
  for word in placeholder:sub(2, -2):gmatch "[^%s]+" do
    words[#words + 1] = word:gsub("(.),$", "%1")
  end
  local maker = makers[(words[1] or ""):lower()] or refuse(placeholder .. " is no placeholder; use " .. KINDS)
  local ok, draw = pcall(maker, folder, unpack(words, 2))
  return ok and draw or refuse(placeholder .. ": " .. tostring(draw):gsub("^.-:%d+: ", ""))
end

local function read_text(path)
  local file, cause = io.open(path, "rb")
  local text = (file or smack.refuse(cause)):read(LIMIT_BYTES + 1) or ""
  file:close()
  if #text > LIMIT_BYTES or text:find "%z" then
    smack.refuse(path .. ": it must be UTF-8 text of up to 4 MiB")
  end
  return text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n") .. "\n;"
end

-- Returns the operations by name, each { weight, statement... }, and the set-up statements. A statement
-- is { sql, draws }.
return function(path)
  local text, folder = read_text(path), path:match "^.*/" or ""
  local operations, set_up, named, weight = {}, {}, nil, nil
  local parts, draws, line, first_line, ended_on = {}, {}, 1, nil, nil
  local function refuse(message)
    smack.refuse(("%s:%d: %s"):format(path, line, message))
  end

  local function directive(comment)
    local key, sign, value = comment:match "^[-#]+%s*(%a+)%s*([:=]?)%s*(.-)%s*$"
    key = key and (sign ~= "" or value == "" or tonumber(value)) and key:lower()
    if key and tonumber(value) and key ~= "weight" and key:find "^w[eight]+$" then
      refuse(('no setting "%s"; did you mean "weight"?'):format(key))
    elseif (key == "name" or key == "weight") and line == ended_on then
      refuse(("a %s goes on a line of its own, above its statement"):format(key))
    end
    if (key == "name" or key == "weight" or key == "setup") and first_line then
      refuse 'the statement above has no ";" at its end'
    elseif key == "name" then
      named = operations[value] and refuse(('there are two operations named "%s"'):format(value)) or { weight = weight }
      operations[value], weight = named, nil
    elseif key == "weight" then
      weight = (tonumber(value) or -1) >= 0 and tonumber(value) or refuse "a weight is a number such as 9 or 0.5"
      if named and named ~= set_up and #named == 0 then
        named.weight, weight = weight, nil
      end
    elseif key == "setup" and value == "" then
      named = set_up
    end
  end

  for _, each in ipairs(tokens:match(text)) do
    local kind, part = each[2], each[3]
    if kind == "comment" then
      directive(part)
    elseif kind == "unclosed" then
      refuse(part .. " is opened and never closed")
    elseif kind == "quoted" and makers[part:match "^.{(%a+) .*}.$"] then
      refuse "a placeholder stands for a whole value, so take the quotes off"
    elseif kind == "end" and first_line then
      named = not weight and named or nil
      local operation = named or { weight = weight }
      table.insert(operation, { sql = table.concat(parts):match "^.*%S", draws = draws })
      local name, sql = "line " .. first_line, operation[#operation].sql:lower()
      if not named and (sql:find "^begin$" or sql:find "^start%s+transaction") then
        refuse 'each unnamed statement is an operation of its own; put "-- name: ..." above a transaction'
      end
      ended_on = line
      while not named and operations[name] do
        name = name .. "+"
      end
      operations[name] = not named and operation or operations[name]
      parts, draws, first_line, weight = {}, {}, nil, nil
    elseif kind ~= "end" and (first_line or kind ~= "space" and not part:find "^/%*[^!+]") then
      if kind == "placeholder" then
        draws[#draws + 1] = draw_for(part, folder, refuse)
      end
      parts[#parts + 1], first_line = kind == "placeholder" and "?" or part, first_line or line
    end
    line = line + select(2, part:gsub("\n", ""))
  end
  for name, operation in pairs(operations) do
    assert(#operation > 0 or smack.refuse(('%s: operation "%s" has no statement'):format(path, name)))
  end
  return next(operations) and operations or smack.refuse(path .. ": there is no statement to run"), set_up
end
