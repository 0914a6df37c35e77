-- Reasons to doubt a run's figures, each with its remedy.
local maps = require "moonsmack.support.maps"
local units = require "moonsmack.support.units"

local warnings = {}

local NOTABLE_SHARE = 0.1
local NOTABLE_LAG_US = 1000

---@param result Record
---@return string?
local function loop_delay(result)
  local worst, worst_share = nil, NOTABLE_SHARE
  for _, name in ipairs(maps.keys(result.operations)) do
    local figures = result.operations[name]
    local share = figures.loop_delay_us and figures.loop_delay_us.mean / figures.latency_us.mean or 0
    if share > worst_share then
      worst, worst_share = name, share
    end
  end
  local text = 'loop delay is %s of the latency of "%s": its replies waited while their thread ran other clients\''
    .. " scripts, or had no CPU. Use more --threads or a lighter script, and keep the client off the server's cores."
  return worst and text:format(units.percent(worst_share), worst)
end

---@param result Record
---@return string?
local function pause(result)
  local text = "the client process was paused or starved of CPU for about %s. Latencies include that; it is the"
    .. " client's doing, not the server's."
  return result.client.paused_s > 0 and text:format(units.seconds(result.client.paused_s)) or nil
end

---@param result Record
---@return string?
local function lag(result)
  local total = result.total
  if
    total.lag_us
    and total.lag_us.p99 > NOTABLE_LAG_US
    and total.lag_us.mean > NOTABLE_SHARE * total.latency_us.mean
  then
    local text = "the client started operations late (lag: p99 %s, max %s), which makes up %s of the latency. Give it"
      .. " more CPU or --threads, or lower --rate."
    local share = units.percent(total.lag_us.mean / total.latency_us.mean)
    return text:format(units.latency(total.lag_us.p99), units.latency(total.lag_us.max), share)
  end
end

---@param result Record
---@return string?
local function unsent(result)
  local total = result.total
  local text = "the rate was not met: %s planned operations (%s) were never sent, and their wait is in no"
    .. " percentile. Lower --rate, or raise --clients."
  local share = total.unsent / (total.ok + total.failed + total.unsent)
  return total.unsent > 0 and text:format(units.count(total.unsent), units.percent(share)) or nil
end

---@param result Record
---@return string?
local function nothing_worked(result)
  local total = result.total
  if result.status == "ok" and total.ok == 0 then
    return total.failed > 0 and "every operation failed." or "no operation ran."
  end
end

---@param result Record
---@param tallies table<string, Tally>
---@return string[]
function warnings.find(result, tallies)
  local found = {}
  for _, rule in ipairs { pause, unsent, lag, loop_delay, nothing_worked } do
    found[#found + 1] = rule(result)
  end
  for _, name in ipairs(maps.keys(tallies)) do
    local figures = result.operations[name]
    if figures.ok > 0 and figures.rows == 0 and (tallies[name].lookups or 0) > 0 then
      local text =
        'operation "%s" returned no rows and changed none, in %s. Do its keys match the data, and its values differ?'
      found[#found + 1] = text:format(name, units.plural(figures.ok, "call"))
    end
  end
  return found
end

return warnings
