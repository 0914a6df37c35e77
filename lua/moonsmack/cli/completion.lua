-- moonsmack completion
local problem = require "moonsmack.support.problem"

local completion = {}

---@param parser any
function completion.declare(parser)
  parser:argument("shell", "Which shell."):choices { "bash", "zsh", "fish" }
end

---@param arguments table
---@return integer
function completion.main(arguments)
  local root = require("moonsmack.cli.parser").build()
  io.stdout:write(root[("get_%s_complete"):format(arguments.shell)](root))
  return problem.OK
end

return completion
