-- moonsmack sysbench, also when called as sysbench
local Progress = require "moonsmack.cli.progress"
local Supervisor = require "moonsmack.supervisor"
local files = require "moonsmack.support.files"
local flags = require "moonsmack.sysbench.flags"
local histogram = require "moonsmack.results.histogram"
local job_options = require "moonsmack.cli.job_options"
local jobs = require "moonsmack.sysbench.jobs"
local problem = require "moonsmack.support.problem"
local record = require "moonsmack.results.record"
local report = require "moonsmack.sysbench.report"
local run = require "moonsmack.cli.run"

local sysbench = {}

local USAGE = [[
Usage: moonsmack sysbench [sysbench's options] SCRIPT [the script's options] COMMAND

Runs a sysbench database script, unchanged. COMMAND is prepare, run, cleanup, help, or one of the script's.
--json=FILE also writes moonsmack's record, and --target=URL replaces the connection options.
Any other option of `moonsmack run` can be given as --moonsmack-NAME=VALUE.]]

---@param parser any
function sysbench.declare(parser)
  parser:argument("words", "As for sysbench."):args("*"):argname "SYSBENCH-ARGUMENT"
end

--- sysbench's flags and our own, as the arguments of `moonsmack run`.
---@param values table
---@param others table<string, string>
---@return table
local function arguments_of(values, others)
  local function positive(value)
    return value > 0 and value or nil
  end
  local arguments = { clients = values.threads, rate = positive(values.rate), arrival = "poisson", set = {} }
  arguments.warmup, arguments.seed = positive(values.warmup_time), positive(values.rand_seed)
  for name, text in pairs(others) do
    local own = (name == "json" or name == "target") and name or name:match "^moonsmack_(.+)"
    if own and not (own == "json" or job_options.by_name()[own]) then
      problem.usage("moonsmack run has no option --%s", own:gsub("_", "-"))
    elseif own then
      arguments[own] = (job_options.by_name()[own] or {}).many and { text } or text
    else
      table.insert(arguments.set, name .. "=" .. text)
    end
  end
  return arguments
end

---@param values table
---@param seed integer
local function print_heading(values, seed)
  print("Running the test with following options:\nNumber of threads: " .. values.threads)
  io.write(values.rate > 0 and ("Target transaction rate: %d/sec\n"):format(values.rate) or "")
  io.write(
    values.report_interval > 0 and ("Report intermediate results every %d second(s)\n"):format(values.report_interval)
      or ""
  )
  print(("Initializing random number generator from seed (%.0f).\n\n\nInitializing worker threads...\n"):format(seed))
end

--- A run that ends well is reported by its own process, where the script's hooks are.
---@param result Record
---@param values table
---@return string
local function report_of_broken_run(result, values)
  local fields = { time_total = result.duration_s, time_interval = result.duration_s, threads_running = values.threads }
  fields.percentile = values.percentile
  return report.cumulative(
    report.stat(histogram.of(result.total), result.counters, fields),
    {},
    result.connect.count > 0
  )
end

---@param job Job
---@param arguments table
---@param values table
---@param command string
---@return integer
local function perform(job, arguments, values, command)
  local progress, speaks = Progress.new(true), values.verbosity >= 3 and arguments.json ~= "-"
  io.write(speaks and ("sysbench 1.0.20 (using moonsmack %s)\n\n"):format(record.VERSION) or "")
  progress.reported = function()
    speaks = false
  end
  progress.going = function()
    io.write(speaks and command == "run" and "Threads started!\n\n" or "")
  end
  return Supervisor.with(progress, arguments, function(supervisor)
    local checked = supervisor:check(job)
    if command ~= "run" then
      supervisor:perform(checked, command)
      return problem.OK
    elseif speaks then
      print_heading(values, checked.job.settings.seed)
    end
    local result, status = supervisor:run(checked, arguments.json)
    return run.deliver(result, status, arguments.json, progress, function()
      return result.status ~= "ok" and speaks and report_of_broken_run(result, values) or ""
    end)
  end)
end

---@param words string[]
---@return integer
function sysbench.main_raw(words)
  local values, others, plain = flags.parse(words)
  local name = others.test or table.remove(plain, 1)
  local command = plain[1] or others.help and "help"
  others.test = nil
  if others.version or not name then
    print(others.version and "sysbench 1.0.20" or USAGE)
    return (others.version or others.help) and problem.OK or problem.USAGE
  end
  local file = jobs.workload_file(name)
  if not command or #plain > 1 then
    problem.usage("give a script and one command, and write options as --name=value\n%s", USAGE:match "[^\n]*")
  end
  others.help, file.sysbench.run, file.sysbench.command = nil, values, command
  file.sysbench.argv = { [0] = "sysbench", name, command }
  local arguments = arguments_of(values, others)
  if arguments.json and arguments.json ~= "-" then
    files.check_writable(arguments.json)
  end
  return perform(job_options.job(arguments, file), arguments, values, command)
end

return sysbench
