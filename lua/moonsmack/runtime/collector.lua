-- Reads the figures that other threads keep, as tallies that can be sent and merged.
local ffi = require "ffi"
local C = require "moonsmack.core"
local histogram = require "moonsmack.results.histogram"

--- What one set of figures gained since it was last collected.
---@class Entry
---@field phase? integer
---@field section string
---@field name string|integer
---@field note? string
---@field tally Tally

local collector = {}

local COUNTS =
  { late = C.MS_LATE, retried = C.MS_RETRIED, queries = C.MS_QUERIES, rows = C.MS_ROWS, lookups = C.MS_LOOKUPS }
local HISTOGRAMS = {
  latency = C.MS_LATENCY,
  failed_latency = C.MS_FAILED_LATENCY,
  loop_delay = C.MS_LOOP_DELAY,
  queue = C.MS_QUEUE,
  lag = C.MS_LAG,
  service = C.MS_SERVICE,
}

---@type table[] the "figures" messages of runtime/figures.lua
local watched = {}
local scratch = ffi.new "ms_collected" --[[@as table]]

---@param message Message
function collector.watch(message)
  message.pointer = ffi.cast("ms_figures *", message.pointer)
  watched[#watched + 1] = message
end

--- The name under which some figures were made.
---@param pointer ffi.cdata*
---@return string?
function collector.name_of(pointer)
  for _, source in ipairs(watched) do
    if source.pointer == pointer then
      return source.name
    end
  end
end

---@param collected table
---@param into Histogram?
---@return Histogram
local function add_histogram(collected, into)
  into = histogram.add_totals(into, collected)
  for index = 0, collected.used - 1 do
    local upper_ns = collected.buckets[index].upper_ns
    into.buckets[upper_ns] = (into.buckets[upper_ns] or 0) + collected.buckets[index].count
  end
  return into
end

--- Adds what is new in some figures to a tally.
---@param pointer ffi.cdata*
---@param tally Tally
function collector.take(pointer, tally)
  C.ms_figures_collect(pointer, scratch)
  tally.amount = (tally.amount or 0) + scratch.amount
  for name, index in pairs(COUNTS) do
    tally[name] = (tally[name] or 0) + scratch.counts[index]
  end
  for name, index in pairs(HISTOGRAMS) do
    if scratch.histograms[index].count > 0 then
      tally[name] = add_histogram(scratch.histograms[index], tally[name])
    end
  end
end

--- What is new, with the threads' figures of one name added up.
---@return Entry[]
function collector.collect()
  local entries, by_key = {}, {}
  for _, source in ipairs(watched) do
    local key = ("%s %s %s"):format(source.phase, source.section, source.name)
    if not by_key[key] then
      by_key[key] =
        { phase = source.phase, section = source.section, name = source.name, note = source.note, tally = {} }
      table.insert(entries, by_key[key])
    end
    collector.take(source.pointer, by_key[key].tally)
  end
  return entries
end

--- Stops collecting for a phase that has ended.
---@param phase integer
function collector.forget(phase)
  local kept = {}
  for _, source in ipairs(watched) do
    if source.phase ~= phase then
      kept[#kept + 1] = source
    end
  end
  watched = kept
end

return collector
