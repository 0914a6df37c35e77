-- Notices a script that never returns, and a pause of the whole process. It cannot stop a compiled
-- loop; it reports, and the process then ends without that thread.
local ffi = require "ffi"
local C = require "moonsmack.core"
local collector = require "moonsmack.runtime.collector"
local mail = require "moonsmack.runtime.mail"
local problem = require "moonsmack.support.problem"
local scheduler = require "moonsmack.runtime.scheduler"
local units = require "moonsmack.support.units"

local watchdog = {}

local SPIN_LIMIT_S = 5 -- of CPU time, so that a paused process or a sleeping script is not blamed
local NAP_S, LOOK_EVERY_S = 0.05, 0.5
local SHORTEST_PAUSE_S = 0.15

--- Fails the run because of this thread.
---@param job Job
---@param thread integer
---@param what string
function watchdog.report(job, thread, what)
  local name = collector.name_of(C.ms_thread_operation(thread))
  local who = name and ('operation "%s"'):format(name) or "the script"
  local message = ("watchdog: %s in %s %s; is it an endless loop?"):format(who, job.file.path, what)
  mail.report_failure { status = problem.FAILED, message = message }
end

--- A task of the agent's.
---@param job Job
---@param on_stuck fun(thread: integer)
---@param on_pause fun(seconds: number)
function watchdog.run(job, on_stuck, on_pause)
  local limit = math.max(SPIN_LIMIT_S, job.settings.timeout or 0)
  local usage = ffi.new "ms_thread_usage" --[[@as table]]
  local heartbeats, cpu_at_beat = {}, {}
  while true do
    for _ = 1, LOOK_EVERY_S / NAP_S do
      local due = C.ms_now() + NAP_S
      scheduler.sleep_until(due)
      if C.ms_now() - due > SHORTEST_PAUSE_S then
        on_pause(C.ms_now() - due + NAP_S / 2)
      end
    end
    for thread = 1, C.ms_thread_count() - 1 do
      C.ms_thread_read_usage(thread, usage)
      if usage.heartbeat ~= heartbeats[thread] then
        heartbeats[thread], cpu_at_beat[thread] = usage.heartbeat, usage.cpu_s
      elseif usage.cpu_s - cpu_at_beat[thread] > limit then
        cpu_at_beat[thread] = math.huge
        local what = "has computed for %s without a query or a sleep (--timeout raises that limit)"
        watchdog.report(job, thread, what:format(units.seconds(limit)))
        on_stuck(thread)
      end
    end
  end
end

return watchdog
