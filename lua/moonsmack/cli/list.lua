-- moonsmack list
local columns = require "moonsmack.results.columns"
local files = require "moonsmack.support.files"
local problem = require "moonsmack.support.problem"
local workload_file = require "moonsmack.cli.workload_file"

local list = {}

function list.declare() end

---@return integer
function list.main()
  local rows = {}
  for index, name in ipairs(workload_file.bundled()) do
    rows[index] = { name, files.embedded("workloads/" .. name .. ".lua"):match '\n  description = "(.-)",' }
  end
  print(columns.render(rows, 2))
  return problem.OK
end

return list
