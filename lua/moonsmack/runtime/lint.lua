-- Finds typos in a workload's files without running the lines that hold them.
local bit = require "bit"
---@type any
local jit_util = require "jit.util"
local digest = require "moonsmack.support.digest"
local maps = require "moonsmack.support.maps"
local names = require "moonsmack.support.names"
local problem = require "moonsmack.support.problem"
local strings = require "moonsmack.support.strings"

local lint = {}

---@class SourceFile
---@field name string
---@field text string
---@field chunk function

---@type SourceFile[] the workload first, then what it required
local sources = {}

---@param source SourceFile
function lint.add(source)
  sources[#sources + 1] = source
end

--- Of each file that the workload has required, by its base name.
---@return table<string, string>
function lint.digests()
  local digests = {}
  for index = 2, #sources do
    local name = sources[index].name:match "[^/]*$"
    digests[name] = digest.sha256((digests[name] or "") .. sources[index].text)
  end
  return digests
end

--- The text with its strings and comments blanked, so that positions stay the same.
---@param text string
---@return string
local function code_of(text)
  local lpeg = require "lpeg"
  local P, S = lpeg.P, lpeg.S
  local long = lpeg.Cmt("[" * lpeg.C(P "=" ^ 0) * "[", function(subject, at, level)
    return select(2, subject:find("]" .. level .. "]", at, true)) + 1
  end)
  local function quoted(quote)
    return quote * ("\\" * P(1) + (1 - P(quote))) ^ 0 * quote
  end
  local skipped = "--" * (long + (1 - S "\r\n") ^ 0) + long + quoted '"' + quoted "'"
  local blanked = skipped / function(part)
    return (part:gsub("[^\n]", " "))
  end
  return lpeg.Cs((blanked + 1) ^ 0):match((text:gsub("^#[^\n]*", ""))) --[[@as string]]
end

--- "file:line: " of the first place where `key` is given a value, or just the workload's name.
---@param key any
---@return string
function lint.where_key(key)
  local is_word = type(key) == "string" and key:find "^[%w_]+$"
  for _, source in ipairs(sources) do
    local code = code_of(source.text)
    local position = is_word and code:find("%f[%w_]" .. key .. "%s*=[^=]")
    if position then
      return ("%s:%d: "):format(source.name, strings.line_at(code, position))
    end
  end
  return sources[1] and sources[1].name .. ": " or ""
end

---@param sample string
---@param position integer
---@return integer
local function opcode_in(sample, position)
  return bit.band(jit_util.funcbc(assert(loadstring(sample)), position), 0xff)
end

---@alias GlobalUse { name: string, line: integer, writes: boolean, nested: boolean }

--- Every use of a global in a function and those inside it, from its bytecode.
---@param body any
---@param nested boolean
---@param uses GlobalUse[]
---@param kinds table<integer, string>
local function find_globals(body, nested, uses, kinds)
  local info = jit_util.funcinfo(body)
  for position = 1, info.bytecodes - 1 do
    local instruction = jit_util.funcbc(body, position)
    local kind = kinds[bit.band(instruction, 0xff)]
    if kind then
      local name = jit_util.funck(body, -bit.rshift(instruction, 16) - 1)
      local line = jit_util.funcinfo(body, position).currentline
      uses[#uses + 1] = { name = name, line = line, writes = kind == "write", nested = nested }
    end
  end
  for index = 1, info.gcconsts do
    local constant = jit_util.funck(body, -index)
    if type(constant) == "proto" then
      find_globals(constant, true, uses, kinds)
    end
  end
end

--- The names that a mistyped global may have been meant to be: real globals, and the file's locals.
---@param source SourceFile
---@return table<string, any>
local function names_in_reach(source)
  local known, code = maps.merged(_G), code_of(source.text)
  for _, pattern in ipairs { "local%s+([%w_,%s]+)", "function[%s%w_.:]*(%b())", "for%s+([%w_,%s]+)" } do
    for list in code:gmatch(pattern) do
      for name in list:gmatch "[%a_][%w_]*" do
        known[name] = true
      end
    end
  end
  return known
end

--- A global must exist once the workload has loaded, or be set at the top level of the same file.
function lint.check_globals()
  local kinds = { [opcode_in("return x", 1)] = "read", [opcode_in("x = 1", 2)] = "write" }
  for _, source in ipairs(sources) do
    local uses, declared = {}, {}
    find_globals(source.chunk, false, uses, kinds)
    table.sort(uses, function(a, b)
      return a.line < b.line
    end)
    for _, use in ipairs(uses) do
      declared[use.name] = declared[use.name] or use.writes and not use.nested
    end
    for _, use in ipairs(uses) do
      if not declared[use.name] and _G[use.name] == nil then
        local known = names_in_reach(source)
        known[use.name] = nil
        local nearest = names.nearest(use.name, known)
        local hint = nearest and ('did you mean "%s"?'):format(nearest) or 'declare it with "local"'
        problem.usage('%s:%d: unknown global "%s"; %s', source.name, use.line, use.name, hint)
      end
    end
  end
end

--- Refuses `prefix` followed by something that is nearly, but not quite, one of `known`. It goes by
--- the usual names of variables, so it stays silent where it has no close guess.
---@param prefix string a pattern, such as "opt%."
---@param known table
---@param what string
function lint.check_members(prefix, known, what)
  for _, source in ipairs(sources) do
    local code = code_of(source.text)
    for position, name in code:gmatch("()%f[%w_.]" .. prefix .. "([%a_][%w_]*)") do
      local nearest = known[name] == nil and names.nearest(name, known)
      if nearest and not code:find(prefix .. name .. "%s*=[^=]") then
        local line = strings.line_at(code, position --[[@as integer]])
        problem.usage('%s:%d: no %s "%s"; did you mean "%s"?', source.name, line, what, name, nearest)
      end
    end
  end
end

return lint
