-- Reads the plain SQL file of the `sql` workload.
local lpeg = require "lpeg"
local placeholders = require "shared.placeholders"
local smack = require "moonsmack"
local P, S, C, Cc, Ct = lpeg.P, lpeg.S, lpeg.C, lpeg.Cc, lpeg.Ct

local LIMIT_BYTES = 4 * 2 ^ 20

local function quoted(quote)
  return quote * ("\\\\" + "\\" * P(quote) * -(S " \n;,)" + -1) + (1 - P(quote))) ^ 0 * quote
end
local function token(kind, pattern)
  return Ct(Cc(kind) * C(pattern))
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

local function read_text(path)
  local file, cause = io.open(path, "rb")
  local text = (file or smack.refuse(cause)):read(LIMIT_BYTES + 1) or ""
  file:close()
  if #text > LIMIT_BYTES or text:find "%z" then
    smack.refuse(path .. ": it must be UTF-8 text of up to 4 MiB")
  end
  return text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n") .. "\n;"
end

-- Gathers tokens into statements, and those into operations.
local Reader = {}
Reader.__index = Reader

function Reader:refuse(message)
  smack.refuse(("%s:%d: %s"):format(self.path, self.line, message))
end

function Reader:name(name)
  if self.operations[name] then
    self:refuse(('there are two operations named "%s"'):format(name))
  end
  self.named = { weight = self.next_weight }
  self.operations[name] = self.named
  self.next_weight = nil
end

-- It belongs to the name just above it, or else to what follows.
function Reader:weight(text)
  local weight = tonumber(text)
  if not (weight and weight >= 0) then
    self:refuse "a weight is a number such as 9 or 0.5"
  elseif self.named and self.named ~= self.set_up and #self.named == 0 then
    self.named.weight = weight
  else
    self.next_weight = weight
  end
end

function Reader:comment(comment)
  local key, sign, value = comment:match "^[-#]+%s*(%a+)%s*([:=]?)%s*(.-)%s*$"
  if not key or sign == "" and value ~= "" and not tonumber(value) then
    return -- it is prose
  end
  key = key:lower()
  local is_setting = key == "name" or key == "weight"
  if not is_setting and tonumber(value) and key:find "^w[eight]+$" then
    self:refuse(('no setting "%s"; did you mean "weight"?'):format(key))
  elseif is_setting and self.line == self.ended_on then
    self:refuse(("a %s goes on a line of its own, above its statement"):format(key))
  elseif (is_setting or key == "setup") and self.statement then
    self:refuse 'the statement above has no ";" at its end'
  elseif is_setting then
    self[key](self, value)
  elseif key == "setup" and value == "" then
    self.named = self.set_up
  end
end

function Reader:add(kind, part)
  if not self.statement and (kind == "space" or part:find "^/%*[^!+]") then
    return
  elseif not self.statement and part:lower() == "delimiter" then
    self:refuse "DELIMITER is the mysql client's, not SQL; make procedures with that client before the run"
  end
  self.statement = self.statement or { line = self.line, parts = {}, draws = {} }
  if kind == "placeholder" then
    local draw, fault = placeholders.compile(part, self.path:match "^.*/" or "")
    table.insert(self.statement.draws, draw or self:refuse(fault))
  end
  table.insert(self.statement.parts, kind == "placeholder" and "?" or part)
end

function Reader:end_statement()
  local line, sql = self.statement.line, table.concat(self.statement.parts):match "^.*%S"
  local statement = { sql = sql, draws = self.statement.draws, where = ("%s:%d: "):format(self.path, line) }
  if self.named and not self.next_weight then
    table.insert(self.named, statement)
  elseif sql:lower() == "begin" or sql:lower():find "^start%s+transaction" then
    self:refuse 'each unnamed statement is an operation of its own; put "-- name: ..." above a transaction'
  else
    local name = "line " .. line
    while self.operations[name] do
      name = name .. "+"
    end
    self.operations[name] = { statement, weight = self.next_weight }
    self.named, self.next_weight = nil, nil
  end
  self.statement, self.ended_on = nil, self.line
end

function Reader:take(kind, part)
  if kind == "comment" then
    self:comment(part)
  elseif kind == "unclosed" then
    self:refuse(part .. " is opened and never closed")
  elseif kind == "quoted" and placeholders.is_kind(part:match "^.{(%a+) .*}.$") then
    self:refuse "a placeholder stands for a whole value, so take the quotes off"
  elseif kind ~= "end" then
    self:add(kind, part)
  elseif self.statement then
    self:end_statement()
  end
  self.line = self.line + select(2, part:gsub("\n", ""))
end

-- Returns the operations by name, each { weight, statement... }, and the set-up statements. A statement
-- is { sql, draws, where }.
return function(path)
  local reader = setmetatable({ path = path, line = 1, operations = {}, set_up = {} }, Reader)
  for _, each in ipairs(tokens:match(read_text(path))) do
    reader:take(each[1], each[2])
  end
  if not next(reader.operations) then
    smack.refuse(path .. ": there is no statement to run")
  end
  for name, operation in pairs(reader.operations) do
    if #operation == 0 then
      smack.refuse(('%s: operation "%s" has no statement'):format(path, name))
    end
  end
  return reader.operations, reader.set_up
end
