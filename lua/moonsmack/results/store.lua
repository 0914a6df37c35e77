-- Reads saved results: one file, a sweep's folder, or a folder from someone's own loop.
local files = require "moonsmack.support.files"
local json = require "moonsmack.results.json"
local problem = require "moonsmack.support.problem"
local record = require "moonsmack.results.record"
local strings = require "moonsmack.support.strings"

local store = {}

local LIMIT_MIB = 256
local NOT_RUNS = { ["summary.json"] = true, ["plan.json"] = true, ["capacity.json"] = true }

---@param path string
---@return table
function store.read_json(path)
  local text = files.as_text(files.read(path, LIMIT_MIB), path)
  local value, cause = json.parse(text)
  if not text:find "%S" then
    problem.usage("%s is empty", path)
  elseif
    value == nil
    and text:find "^%s*{"
    and (tostring(cause):find "T_END" or tostring(cause):find "end of string" or not text:find "}%s*$")
  then
    problem.usage("%s is cut off: it ends in the middle of its JSON", path)
  elseif value == nil then
    local line = strings.line_at(text, tonumber(tostring(cause):match "%d+$") or 1)
    problem.usage("%s:%d: not a moonsmack result, as it is not JSON (%s)", path, line, cause)
  elseif type(value) ~= "table" or type(value.format) ~= "number" then
    problem.usage("%s is not a moonsmack result: it has no format number", path)
  elseif value.format > record.FORMAT then
    problem.usage(
      "%s has format %s, and this moonsmack reads up to %d; use a newer one",
      path,
      value.format,
      record.FORMAT
    )
  end
  return value
end

---@param path string
---@return Record
function store.read_record(path)
  local value = store.read_json(path)
  local ok, cause = json.conform(value, record.SCHEMA)
  if not ok then
    problem.usage("%s is not a moonsmack result, or is damaged: %s", path, tostring(cause):sub(2))
  end
  return value
end

--- The records at a path, and whether it was one file.
---@param path string
---@return Record[] records
---@return boolean is_single
function store.read(path)
  if NOT_RUNS[path:match "[^/]*$"] and files.is_folder(files.join(files.folder_of(path), "runs")) then
    path = files.folder_of(path)
  elseif not files.is_folder(path) then
    return { store.read_record(path) }, true
  end
  local folder = files.is_folder(files.join(path, "runs")) and files.join(path, "runs") or path
  local records = {}
  for _, name in ipairs(files.list(folder)) do
    if name:lower():find "%.json$" and not NOT_RUNS[name] then
      records[#records + 1] = store.read_record(files.join(folder, name))
      records[#records].phases = {} -- a summary never needs them, and they double the memory
    end
  end
  if #records == 0 then
    problem.usage("%s holds no results (files named *.json)", folder)
  end
  return records, false
end

return store
