-- Gives up on operations that take too long: past --timeout, or long after the window has ended.
local C = require "moonsmack.core"
local problem = require "moonsmack.support.problem"
local scheduler = require "moonsmack.runtime.scheduler"
local units = require "moonsmack.support.units"

local deadlines = { GRACE_AFTER_STOP_S = 2 }

local GRACE_S = 3
local SET_UP_LIMIT_S = 60
local SHORTEST_LOOK_S = 0.002

--- How long an operation may run on after the window has ended.
---@param settings Settings
---@return number
function deadlines.grace(settings)
  return math.max(GRACE_S, (settings.timeout or 0) + 0.5)
end

---@param task Task
---@param reason string
local function abandon(task, reason)
  task.abandoned = reason
  C.ms_task_abandon_request(task.handle, reason)
  scheduler.wake(task)
end

--- Abandons what is overdue, and returns when to look again.
---@param team Team
---@param now number
---@return number
local function abandon_overdue(team, now)
  local timeout = team.settings.timeout or math.huge
  local set_up_limit = math.max(team.settings.timeout or 0, SET_UP_LIMIT_S)
  local soonest = now + math.min(timeout, set_up_limit)
  for _, client in ipairs(team.clients) do
    for task in pairs(client.tasks) do
      local started = C.ms_operation_started(task.handle)
      local limit = started >= 0 and timeout or set_up_limit
      local due = (started >= 0 and started or client.busy_since or math.huge) + limit
      if due <= now then
        abandon(task, ("no answer within %s (see --timeout)"):format(units.seconds(limit)))
      else
        soonest = math.min(soonest, due)
      end
    end
  end
  return soonest
end

--- Fails the run, and everything that is still under way.
---@param team Team
---@param now number
local function abandon_stuck(team, now)
  local stuck, longest, operations = {}, 0, 0
  for _, client in ipairs(team.clients) do
    for task in pairs(client.tasks) do
      local started = C.ms_operation_started(task.handle)
      operations = operations + (started >= 0 and 1 or 0)
      started = started >= 0 and started or client.busy_since
      if started then
        stuck[#stuck + 1], longest = task, math.max(longest, now - started)
      end
    end
  end
  if #stuck > 0 then
    local what = operations > 0 and units.plural(operations, "operation") or units.plural(#stuck, "login")
    local message = "%s had no answer when the run ended, after up to %s; the server is frozen, or the work too long"
      .. " (--timeout sets how long to wait)"
    team:fail {
      status = problem.FAILED,
      message = message:format(what, units.seconds(longest)),
    }
  end
  for _, task in ipairs(stuck) do
    abandon(task, "no answer when the run ended")
  end
end

--- A task that lasts as long as the team.
---@param team Team
function deadlines.enforce(team)
  while team.stage ~= "closed" do
    local now, stage, last_moment = C.ms_now(), team.stage, team.ends_at + team.grace
    local look_at = abandon_overdue(team, now)
    if stage == "running" and now >= last_moment then
      abandon_stuck(team, now)
      look_at = now + 0.1
    elseif stage == "running" then
      look_at = math.min(look_at, last_moment)
    end
    team.changes:wait(function()
      return team.stage ~= stage or team.ends_at + team.grace ~= last_moment
    end, math.max(look_at, now + SHORTEST_LOOK_S))
  end
end

return deadlines
