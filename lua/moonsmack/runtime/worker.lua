-- A worker thread: it loads the workload, and runs a team for each phase that the agent sends it.
local Team = require "moonsmack.runtime.team"
local Workload = require "moonsmack.runtime.workload"
local mail = require "moonsmack.runtime.mail"
local scheduler = require "moonsmack.runtime.scheduler"
local script = require "moonsmack.runtime.script"

return mail.thread_main(function(job)
  local loaded, workload = pcall(script.call, nil, Workload.load, job)
  if not loaded then
    return mail.report_failure(workload)
  end

  ---@type table<integer, Team>
  local teams = {}
  mail.serve {
    start = function(message)
      local team = Team.new(workload, job.settings, message.phase, message.ids)
      teams[message.phase.id] = team
      scheduler.spawn(team.run, team)
    end,
    go = function(message)
      teams[message.phase]:go(message.window)
    end,
    stop = function(message)
      teams[message.phase]:stop(message.grace)
    end,
    release = function(message)
      teams[message.phase]:enter "released"
      teams[message.phase] = nil
    end,
  }
end)
