-- Adds up what a run's processes report, and makes the record from it.
local Timeline = require "moonsmack.supervisor.timeline"
local histogram = require "moonsmack.results.histogram"
local maps = require "moonsmack.support.maps"
local tally = require "moonsmack.results.tally"

--- Times count from the start of the run's first window.
---@class PhaseAccount
---@field plan Phase
---@field operations table<string, Tally>
---@field connect table<string, Tally>
---@field rate? number
---@field start? number set once its window has been opened
---@field finish? number when its window ended, or will end
---@field longest? number of the windows that have ended
---@field ended? boolean `start` and `finish` are as measured

---@class Ledger
---@field phases PhaseAccount[]
---@field sections table<string, table<any, Tally>> the counters, timers and errors
---@field messages table<any, string> the first for each error code
---@field outages table[]
---@field by_rank table<integer, Tally> all operations
---@field timeline Timeline
---@field now number how far the samples reach
---@field server table
---@field transports table<string, boolean>
local Ledger = {}
Ledger.__index = Ledger

local MOST_OUTAGES = 1000

---@param ranks integer
---@return Ledger
function Ledger.new(ranks)
  local self = { phases = {}, by_rank = {}, messages = {}, outages = {}, now = 0, server = {}, transports = {} }
  self.sections, self.timeline = { counters = {}, timers = {}, errors = {}, waits = {} }, Timeline.new(ranks)
  return setmetatable(self, Ledger)
end

---@param plan Phase
function Ledger:add_phase(plan)
  self.phases[plan.id] = { plan = plan, operations = {}, connect = {} }
end

--- When the last window ends, as far as is known.
---@return number
function Ledger:windows_end()
  local last = 0
  for _, phase in ipairs(self.phases) do
    last = math.max(last, phase.finish or 0)
  end
  return last
end

---@param sample Message
---@return table? entry of the timeline, if this completes one
function Ledger:add_sample(sample)
  local sum = {}
  for _, entry in ipairs(sample.entries) do
    local section = (self.phases[entry.phase] or self.sections)[entry.section]
    section[entry.name] = tally.add(section[entry.name], entry.tally)
    if entry.section == "operations" then
      tally.add(sum, entry.tally)
    elseif entry.section == "errors" then
      self.messages[entry.name] = self.messages[entry.name] or entry.note
    end
  end
  self.by_rank[sample.rank] = tally.add(self.by_rank[sample.rank], sum)
  self.now = math.max(self.now, sample.at or 0)
  return self.timeline:add(sample, sum, self:windows_end())
end

--- When a phase's window was opened, or changed, it is to end then.
---@param message Message
function Ledger:add_window(message)
  local phase = self.phases[message.phase]
  if not phase.ended then
    phase.start, phase.finish = message.start, message.finish
  end
end

--- How one process's window turned out. The phase lasted as long as the longest.
---@param message Message
---@param is_last boolean
function Ledger:add_outcome(message, is_last)
  local phase = self.phases[message.phase]
  phase.start, phase.longest =
    phase.start or message.start, math.max(phase.longest or 0, message.finish - message.start)
  if is_last then
    phase.finish, phase.ended = phase.start + phase.longest, true
  end
  for name, count in pairs(message.unsent or {}) do
    self.by_rank[message.rank or 0] = tally.add(self.by_rank[message.rank or 0], { unsent = count })
    phase.operations[name] = tally.add(phase.operations[name], { unsent = count })
  end
end

--- Connections that were down at the same time make one outage.
---@param loss { began: number, ended: number, cause: string, recovered: boolean }
function Ledger:add_outage(loss)
  local began, ended = math.max(loss.began, 0), loss.ended
  local merged = { connections = 1, recovered = loss.recovered, cause = loss.cause }
  for index = #self.outages, 1, -1 do
    local other = self.outages[index]
    local other_end = other.start_s + other.duration_s
    if other.start_s <= ended and began <= other_end then
      merged.cause = other.start_s < began and other.cause or merged.cause
      merged.connections, merged.recovered =
        merged.connections + other.connections, merged.recovered and other.recovered
      began, ended = math.min(began, other.start_s), math.max(ended, other_end)
      table.remove(self.outages, index)
    end
  end
  merged.start_s, merged.duration_s = began, ended - began
  if ended >= 0 and #self.outages < MOST_OUTAGES then -- one within the warm-up leaves no trace
    self.outages[#self.outages + 1] = merged
  end
end

---@param sum Tally
---@return table
local function timings(sum)
  return { count = sum.latency and sum.latency.count or 0, latency_us = histogram.distribution(sum.latency) }
end

--- Where a phase's window ends. If its process died, that is as far as the samples reach.
---@param phase PhaseAccount
---@return number
function Ledger:finish_of(phase)
  return math.max(phase.ended and phase.finish or math.min(phase.finish or 0, self.now), phase.start or 0)
end

---@param id integer
---@return table
function Ledger:phase_result(id)
  local phase = self.phases[id]
  local result =
    { group = phase.plan.group, clients = phase.plan.clients, rounds = phase.plan.rounds, rate = phase.rate }
  result.start_s, result.duration_s = phase.start, phase.start and self:finish_of(phase) - phase.start
  result.total, result.operations = tally.total_and_each(phase.operations, result.duration_s)
  result.connect = timings(tally.sum(phase.connect))
  return result
end

--- The time for which at least one window was open, and when the last one ended.
---@param operation? string count only the phases that have it
---@return number? duration_s
---@return number end_s
function Ledger:measured_time(operation)
  local started = {}
  for _, phase in ipairs(self.phases) do
    started[#started + 1] = phase.start and (not operation or phase.operations[operation]) and phase or nil
  end
  table.sort(started, function(a, b)
    return a.start < b.start
  end)
  local covered, reach = 0, 0
  for _, phase in ipairs(started) do
    covered = covered + math.max(self:finish_of(phase) - math.max(phase.start, reach), 0)
    reach = math.max(reach, self:finish_of(phase))
  end
  return #started > 0 and math.floor(covered * 1e9 + 0.5) / 1e9 or nil, reach
end

---@return table[]
function Ledger:errors()
  local errors = {}
  for index, code in ipairs(maps.keys(self.sections.errors)) do
    errors[index] = { code = code, count = self.sections.errors[code].amount, message = self.messages[code] }
  end
  return errors
end

--- The measured parts of the record, and each operation's tally.
---@param is_draft? boolean more samples will come
---@return Record
---@return table<string, Tally>
function Ledger:close(is_draft)
  local duration_s, end_s = self:measured_time()
  local result = { duration_s = duration_s, phases = {}, counters = {}, timers = {}, errors = self:errors() }
  local operations, connect = {}, {}
  for id, phase in ipairs(self.phases) do
    result.phases[id] = self:phase_result(id)
    tally.add(connect, tally.sum(phase.connect))
    for name, each in pairs(phase.operations) do
      operations[name] = tally.add(operations[name], each)
    end
  end
  result.total, result.operations = tally.figures(tally.sum(operations), duration_s), {}
  for name, each in pairs(operations) do
    result.operations[name] = tally.figures(each, (self:measured_time(name)))
  end
  result.connect, result.timeline =
    timings(connect), duration_s and not is_draft and self.timeline:finish(end_s) or self.timeline.entries
  for name, each in pairs(self.sections.counters) do
    result.counters[name] = each.amount
  end
  for name, each in pairs(self.sections.timers) do
    result.timers[name] = timings(each)
  end
  table.sort(self.outages, function(a, b)
    return a.start_s < b.start_s
  end)
  local transports = maps.keys(self.transports)
  result.outages, result.server = self.outages, self.server
  result.server.transport = #transports > 1 and "mixed" or transports[1]
  return result, --[[@as Record]]
    operations
end

return Ledger
