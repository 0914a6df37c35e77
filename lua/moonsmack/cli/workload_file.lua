-- Finds and reads the workload that a command names.
local environment = require "moonsmack.runtime.environment"
local files = require "moonsmack.support.files"
local maps = require "moonsmack.support.maps"
local names = require "moonsmack.support.names"
local problem = require "moonsmack.support.problem"
local strings = require "moonsmack.support.strings"
local sysbench_jobs = require "moonsmack.sysbench.jobs"

local workload_file = {}

---@return string[]
function workload_file.bundled()
  return files.list_embedded "^workloads/([%w-]+)%.lua$"
end

--- Converts a Super Smack file in memory, and shows any doubts about it.
---@param name string
---@param text string
---@param engine? string
---@return WorkloadFile
function workload_file.port(name, text, engine)
  local lua, remarks, origins = require("moonsmack.smack").convert(name, text, engine)
  for _, remark in ipairs(remarks) do
    if remark.kind == "warning" then
      io.stderr:write("warning: ", strings.printable(remark.text), "\n")
    end
  end
  return { name = name, path = name .. " (as Lua)", text = lua, folder = files.folder_of(name), origins = origins }
end

---@param name string
---@param text string
---@return boolean
local function is_smack(name, text)
  local lines = "\n" .. text
  local has_its_blocks = lines:find '\n%s*client%s+"[^\n]*"%s*{' and lines:find "\n%s*main%s*{"
  return (name:lower():find "%.smack$" or text:find "^#![^\n]*super%-smack" or has_its_blocks) ~= nil
end

--- A workload, a Super Smack file or a sysbench script.
---@param name string
---@return WorkloadFile
local function read_file(name)
  local text = files.read(name, environment.SOURCE_LIMIT_MIB)
  if name:lower():find "%.sql$" then
    problem.usage("%s is plain SQL, which the sql workload runs: moonsmack run sql --set file=%s", name, name)
  elseif is_smack(name, text) then
    return workload_file.port(name, text)
  elseif ("\n" .. text):find "\nfunction%s+event%s*%(" and not text:find "require%W*moonsmack" then
    return sysbench_jobs.workload_file(name)
  end
  return { name = name, path = name, text = text, folder = files.folder_of(name) }
end

--- A file wins over a bundled workload of the same name.
---@param name string
---@return WorkloadFile
function workload_file.read(name)
  local bundled_path = ("workloads/%s.lua"):format(name)
  local bundled = not name:find "/" and files.embedded(bundled_path)
  if name:find "^sysbench:" then
    return sysbench_jobs.workload_file(name:sub(#"sysbench:" + 1))
  elseif files.exists(name) and not (bundled and files.is_folder(name)) then
    return read_file(name)
  elseif bundled then
    return { name = name, path = bundled_path, text = bundled }
  elseif not name:find "[./]" and (sysbench_jobs.find(name) or ""):find "/sysbench/" then
    return sysbench_jobs.workload_file(name)
  end
  local hint = files.exists(name .. ".lua") and ('; did you mean "%s.lua"?'):format(name)
    or name:find "[./]" and ""
    or names.hint(name, maps.set(workload_file.bundled()))
  return problem.usage('there is no file or bundled workload "%s"%s', name, hint) --[[@as WorkloadFile]]
end

return workload_file
