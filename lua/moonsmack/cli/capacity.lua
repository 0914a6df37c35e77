-- moonsmack capacity
local Progress = require "moonsmack.cli.progress"
local Supervisor = require "moonsmack.supervisor"
local SweepFolder = require "moonsmack.supervisor.sweep_folder"
local files = require "moonsmack.support.files"
local job_options = require "moonsmack.cli.job_options"
local json = require "moonsmack.results.json"
local maps = require "moonsmack.support.maps"
local names = require "moonsmack.support.names"
local problem = require "moonsmack.support.problem"
local record = require "moonsmack.results.record"
local search = require("moonsmack.supervisor.capacity").search
local settings = require "moonsmack.runtime.settings"
local terminal = require "moonsmack.results.terminal"
local units = require "moonsmack.support.units"

local capacity = { more_help = require("moonsmack.cli.run").more_help }

local DEFAULT_TIME_S, DEFAULT_REPEATS, FEWEST_OPERATIONS = 5, 3, 5
local MOST_UNSERVED = 0.01
local BAR_CELLS = 20

local SCHEMA = json.object("format! rate unpaced_per_s limited_by:string reason:string thresholds steps", {
  thresholds = json.list { kind = "string" },
  steps = json.list(
    json.object("rate! held:boolean miss:string per_s unsent latency_us", { latency_us = record.DISTRIBUTION })
  ),
})

---@param parser any
function capacity.declare(parser)
  job_options.declare_group(parser, "Search", {
    { "--repeat", "N", "How many runs in a row must hold to confirm a rate (default 3)." },
    { "--out", "DIR", "Keep each run, and an HTML report, here." },
    { "--json", "FILE", "Write the answer and the curve here; - is stdout." },
  })
  job_options.declare(parser, true)
end

--- Why a run's rate did not hold: a threshold, or load that went unserved, which no percentile shows.
---@param result Record
---@return string?
local function miss_of(result)
  local total = result.total
  for _, judged in ipairs(result.thresholds) do
    if not judged.passed then
      return judged.expression
    end
  end
  local behind = total.unsent + math.max(total.late - result.config.clients * result.config.pipeline, 0)
  if result.status ~= "ok" or total.failed + behind > MOST_UNSERVED * total.ok then
    return total.failed > behind and "operations failed" or "fell behind"
  end
end

--- What gave out in the run at the lowest rate that did not hold.
---@param result Record?
---@return string limited_by
---@return string reason
local function limit_of(result)
  local total = result and result.total
  if not result or not total then
    return "rate", "Every rate up to --rate held."
  elseif not total.latency_us or total.failed > MOST_UNSERVED * total.ok then
    return "unclear",
      ("%s of the operations failed."):format(units.percent(total.failed / math.max(total.ok + total.failed, 1)))
  end
  local own_delay = total.lag_us.mean + total.loop_delay_us.mean
  if (result.client.busy or 0) > 0.9 or own_delay > total.latency_us.mean / 2 then
    local text = "The client gave out first, so the server's capacity may be higher: its busiest"
      .. " thread was %s busy, and"
      .. " its own delays were %s of the latency. Use more --threads, a lighter script or another host."
    return "client", text:format(units.percent(result.client.busy), units.percent(own_delay / total.latency_us.mean))
  elseif total.queue_us.mean > total.service_us.mean then
    local text = "Above that, operations queued for a free connection (of %d). If the server has"
      .. " room, more --clients may hold more."
    return "server", text:format(result.config.clients)
  end
  return "server", "Above that, the server's replies were too slow for the thresholds."
end

---@param steps table[]
---@return Section
local function curve(steps)
  local rows, fastest, slowest =
    { { "", "rate", "achieved", "p50", "p99", "unsent", "p99, on a log scale " } }, math.huge, 0
  for _, step in ipairs(steps) do
    local p99 = step.latency_us and step.latency_us.p99
    fastest, slowest = math.min(fastest, p99 or fastest), math.max(slowest, p99 or 0)
  end
  for index, step in ipairs(steps) do
    local latency = step.latency_us or {}
    local cells = latency.p99
        and 1 + math.floor((BAR_CELLS - 1) * math.log(latency.p99 / fastest) / math.max(math.log(slowest / fastest), 1))
      or 0
    rows[index + 1] = {
      step.held and "held" or "MISSED: " .. step.miss,
      units.figure(step.rate),
      units.figure(step.per_s),
      units.latency(latency.p50),
      units.latency(latency.p99),
      units.count(step.unsent),
      ("#"):rep(cells) .. (" "):rep(BAR_CELLS - cells),
    }
  end
  return { title = "Curve", rows = rows }
end

--- Makes one run at a rate, or unpaced. Raises unless it ran, or failed only by being overloaded.
---@param supervisor Supervisor
---@param checked CheckedJob
---@param rate number?
---@return Record
local function run_at(supervisor, checked, rate)
  local job = maps.merged(checked.job, { given = maps.merged(checked.job.given) })
  job.settings = maps.merged(job.settings, { seed = job.given.seed or Supervisor.random_seed() })
  job.given.rate, job.settings.rate = rate or false, rate
  local result, status = supervisor:run(maps.merged(checked, { job = job }))
  checked.job.reload = checked.job.reload and "stale"
  local overloaded = rate and #result.errors == 1 and result.errors[1].code == "timeout"
  if result.status ~= "ok" and not (result.status == "failed" and overloaded) then
    problem.raise(status, result.error or "interrupted")
  end
  return result
end

---@param supervisor Supervisor
---@param job Job
---@param repeats integer
---@param keep fun(result: Record)
---@return table answer
local function find(supervisor, job, repeats, keep)
  local checked, progress = supervisor:check(job), supervisor.observer --[[@as Progress]]
  if #checked.gates == 0 then
    problem.usage "capacity needs something to hold, such as --threshold 'p99 < 5ms'"
  end
  local answer, misses = { format = record.FORMAT, steps = {}, thresholds = {} }, {}
  for index, gate in ipairs(checked.gates) do
    answer.thresholds[index] = gate.expression
  end
  progress.prefix = "unpaced  "
  answer.unpaced_per_s = run_at(supervisor, checked).total.per_s or 0
  progress:notice { text = ("Unpaced: %s per s"):format(units.figure(answer.unpaced_per_s)) }
  local limits =
    { unpaced = answer.unpaced_per_s, lowest = FEWEST_OPERATIONS / job.given.time, highest = job.given.rate or 1e9 }
  local missed
  answer.rate, missed = search(function(rate)
    progress.prefix = units.figure(rate) .. " per s  "
    local result = run_at(supervisor, checked, rate)
    local total, miss = result.total, miss_of(result)
    local held = not miss
    table.insert(answer.steps, {
      rate = rate,
      held = held,
      miss = miss,
      per_s = total.per_s,
      unsent = total.unsent,
      latency_us = total.latency_us,
    })
    misses[rate] = not held and result or misses[rate]
    keep(result)
    progress:notice { text = ("%s per s: %s"):format(units.figure(rate), held and "held" or "missed") }
    return held
  end, limits, repeats)
  table.sort(answer.steps, function(a, b)
    return a.rate < b.rate
  end)
  answer.limited_by, answer.reason = limit_of(misses[missed])
  return answer
end

---@param arguments table
---@return integer
function capacity.main(arguments)
  local job, progress = job_options.job(arguments), Progress.new(arguments.quiet)
  local repeats, expected = settings.whole(1, 100)(arguments["repeat"] or DEFAULT_REPEATS)
  local folder, records = arguments.out and SweepFolder.new(arguments.out, false), {}
  if not repeats or job.given.rounds then
    problem.usage("%s", repeats and "capacity runs by --time, not by --rounds" or "--repeat must be " .. expected)
  elseif folder then
    folder:create()
  end
  if arguments.json and arguments.json ~= "-" then
    files.check_writable(arguments.json)
  end
  job.given.time, progress.live_only = job.given.time or DEFAULT_TIME_S, true
  local answer = Supervisor.with(progress, arguments, function(supervisor)
    return find(supervisor, job, repeats, function(result)
      records[#records + 1] = result
      if folder then
        files.replace(folder:file(("runs/step%02d.json"):format(#records)), record.to_json(result))
      end
    end)
  end)

  local wanted = names.join(answer.thresholds, "and")
  local confirmed = "Capacity: %s operations a second holds %s, in %s out of %d."
  local lines = {
    answer.rate and confirmed:format(units.figure(answer.rate), wanted, units.plural(repeats, "run"), repeats)
      or "No rate holds " .. wanted .. ".",
  }
  lines[2] = (answer.rate or answer.limited_by ~= "server") and answer.reason or nil
  local headline, text = { title = "Capacity", lines = lines }, json.encode(answer, SCHEMA)
  if folder then
    files.replace(folder:file "capacity.json", text)
    folder:summarise(records, headline)
  end
  if arguments.json and arguments.json ~= "-" then
    files.replace(arguments.json, text)
  end
  local report = { title = "Report", lines = { folder and "Report: " .. folder:file "report.html" } }
  io.stdout:write(arguments.json == "-" and text or terminal.sections { curve(answer.steps), headline, report })
  return answer.rate and problem.OK or problem.GATE
end

return capacity
