-- moonsmack new
local files = require "moonsmack.support.files"
local problem = require "moonsmack.support.problem"
local shell = require "moonsmack.support.shell"

local new = {}

---@param parser any
function new.declare(parser)
  parser:argument("name", "The file to write; .lua is added if missing."):argname "NAME"
end

---@param arguments table
---@return integer
function new.main(arguments)
  local path = arguments.name:gsub("%.lua$", "") .. ".lua"
  if files.exists(path) then
    problem.usage("%s exists already; choose another name", path)
  end
  files.check_writable(path)
  files.replace(path, files.embedded "workloads/templates/starter.lua" --[[@as string]])
  print(("Wrote %s. Try it: moonsmack run %s --time 3s"):format(path, shell.quote(path)))
  return problem.OK
end

return new
