-- moonsmack gen-data, also when called as gen-data
local gen_data = require "moonsmack.smack.gen_data"
local C = require "moonsmack.core"
local problem = require "moonsmack.support.problem"

local command = {}

---@param parser any
function command.declare(parser)
  parser:option("-n --num-rows", "How many rows to print."):argname "ROWS"
  parser:option("-f --format", "Text with %n (the row's number), %d (an integer), %s (letters) and widths: %8-12s.")
end

--- Reads its own words, since a format may begin with a dash.
---@param words string[]
---@return integer
function command.main_raw(words)
  local asked, fault = gen_data.read_arguments(words)
  if not asked then
    return problem.usage("gen-data: %s", fault) --[[@as integer]]
  end
  io.stdout:setvbuf "full"
  for line in gen_data.rows(asked.rows, assert(gen_data.compile(asked.format))) do
    if C.ms_interrupted() then
      return problem.INTERRUPTED
    elseif not io.stdout:write(line, "\n") then
      return problem.FAILED
    end
  end
  return problem.OK
end

return command
