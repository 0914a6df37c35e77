-- Finds the data files that a workload names, generates those that are missing, and reads their rows.
local C = require "moonsmack.core"
local context = require "moonsmack.runtime.context"
local files = require "moonsmack.support.files"
local mail = require "moonsmack.runtime.mail"
local problem = require "moonsmack.support.problem"
local shell = require "moonsmack.support.shell"

local data_files = {}

---@return string
local function default_folder()
  local home, cache = os.getenv "HOME" or "", os.getenv "XDG_CACHE_HOME" or ""
  return (cache ~= "" and cache or home .. "/.cache") .. "/moonsmack/data"
end

--- Where a generated file goes. A name that points elsewhere keeps only its last part.
---@param name string
---@return string
local function generated_path(name)
  local points_elsewhere = name:find "^/" or ("/" .. name):find "/%.%./"
  return files.join(context.job.data_dir or default_folder(), points_elsewhere and name:match "[^/]*$" or name)
end

--- Under --data-dir, beside the workload, or among the generated files. If it is in none of those, the
--- path is the first of them, for messages.
---@param name string
---@return string
function data_files.find(name)
  local folder = context.job.file.folder or "."
  local candidates =
    { files.join(context.job.data_dir or folder, name), files.join(folder, name), generated_path(name) }
  for _, path in ipairs(candidates) do
    if files.exists(path) then
      return path
    end
  end
  return candidates[1]
end

---@alias Generator string|{ rows: integer, format: string }

---@param generator Generator
---@param draft string
---@return boolean? ok
---@return string? cause
local function run_generator(generator, draft)
  if type(generator) == "string" then
    local status = os.execute(("(%s\n) </dev/null >%s"):format(generator, shell.quote(draft)))
    return status == 0, "its command failed"
  end
  local file, cause = io.open(draft, "wb")
  if not file then
    return false, cause
  end
  for line in require("moonsmack").gen_data(generator.rows, generator.format) do
    C.ms_thread_beat()
    local written, failure = file:write(line, "\n")
    if not written then
      return false, failure
    end
  end
  return file:close()
end

--- Makes the file unless it exists, and keeps it only if that worked. Different workloads may use one
--- name in the default folder, so a file there is made again when its generator differs.
---@param name string
---@param generator Generator
function data_files.generate(name, generator)
  local path, found = generated_path(name), data_files.find(name)
  local recipe = type(generator) == "string" and generator or generator.rows .. " " .. generator.format
  local recipe_path = not context.job.data_dir and path .. ".recipe"
  local is_stale = found == path and recipe_path and files.exists(recipe_path) and files.read(recipe_path, 16) ~= recipe
  if files.exists(found) and not is_stale then
    return
  elseif type(generator) == "string" and not context.job.allow_shell then
    local message = "%s is made by a shell command. Read it, and then allow it with --allow-shell:\n  %s"
    problem.usage(message, name, generator)
  end
  mail.report { kind = "notice", text = "Generating " .. path }
  files.make_folder(files.folder_of(path))
  local draft = files.draft_of(path)
  local ok, cause = run_generator(generator, draft)
  if not (ok and os.rename(draft, path)) then
    os.remove(draft)
    problem.failed("cannot generate %s: %s", path, cause or files.cause())
  elseif recipe_path then
    files.replace(recipe_path, recipe)
  end
end

local ESCAPES = { ["0"] = "\0", b = "\b", n = "\n", r = "\r", t = "\t", Z = "\26" }

---@param field string
---@return string? nil for NULL
local function unescaped(field)
  if field == "\\N" then
    return nil
  end
  return (field:gsub("\\(.)", function(byte)
    return ESCAPES[byte] or byte
  end))
end

--- Splits a line as MySQL's LOAD DATA does with commas, and returns how many fields it has.
---@param line string
---@param fields (string?)[]
---@return integer
function data_files.split(line, fields)
  local count, from, has_escapes = 0, 1, line:find("\\", 1, true)
  repeat
    local comma = line:find(",", from, true)
    while has_escapes and comma and #line:sub(from, comma - 1):match "\\*$" % 2 == 1 do
      comma = line:find(",", comma + 1, true)
    end
    local field = line:sub(from, (comma or 0) - 1)
    count, from = count + 1, (comma or 0) + 1
    fields[count] = not has_escapes and field or unescaped(field)
  until not comma
  return count
end

--- Calls `visit` with each line that is not blank, its place among those, and its number in the file.
---@param path string
---@param visit fun(line: string, id: integer, number: integer)
---@return integer rows
function data_files.each_line(path, visit)
  local file, cause = io.open(path, "rb")
  if not file or files.is_folder(path) then
    return problem.usage("cannot read the data file %s", cause or path .. ": it is a folder") --[[@as integer]]
  end
  local id, number = 0, 0
  for line in file:lines() do
    number = number + 1
    line = number == 1 and files.as_text(line, path) or line
    line = line:byte(-1) == 13 and line:sub(1, -2) or line
    C.ms_thread_beat()
    if line ~= "" then
      id = id + 1
      visit(line, id, number)
    end
  end
  file:close()
  return id
end

return data_files
