-- Made-up timings and texts, for tests that need no run.
local C = require "moonsmack.core"
local collector = require "moonsmack.runtime.collector"

local made_up = {}

function made_up.repeated(value, count)
  local list = {}
  for index = 1, count do
    list[index] = value
  end
  return list
end

-- Through the core's own histogram.
function made_up.tally(seconds)
  local figures, tally = C.ms_figures_new(), {}
  for _, each in ipairs(seconds) do
    C.ms_figures_record(figures, each)
  end
  collector.take(figures, tally)
  return tally
end

function made_up.noise(length)
  local bytes = {}
  for index = 1, length do
    bytes[index] = string.char(math.random(0, 255))
  end
  return table.concat(bytes)
end

return made_up
