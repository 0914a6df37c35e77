-- One run's summary, for a terminal.
local columns = require "moonsmack.results.columns"
local describe = require "moonsmack.results.describe"

local terminal = {}

---@param result Record
---@return string
function terminal.render(result)
  local heading = {
    { "Workload", result.config.workload },
    { "Server", describe.server(result) },
    { "Load", describe.load(result) },
  }
  local parts = {
    columns.render(heading, 2),
    columns.render(describe.operations(result)),
    columns.render(describe.details(result), 2),
  }
  return table.concat(parts, "\n\n") .. "\n"
end

return terminal
