-- What this process used while a measured window was open.
local ffi = require "ffi"
local C = require "moonsmack.core"

--- Totals over the windows so far. Sets of counters are tables, and nest.
---@class Usage
---@field wall_s number
---@field cpu_s number the whole process's
---@field paused_s? number
---@field workers table<integer, { cpu_s: number, script_s: number, waiting_s: number }>

---@class Meter
---@field workers integer[] their thread numbers
---@field open_windows integer
---@field usage Usage
---@field opening? table the reading when the first of the open windows began
local Meter = {}
Meter.__index = Meter

---@param workers integer[]
---@return Meter
function Meter.new(workers)
  return setmetatable({ workers = workers, open_windows = 0, usage = {} }, Meter)
end

---@return table
function Meter:read()
  local reading = { wall_s = C.ms_now(), cpu_s = os.clock(), workers = {} }
  local usage = ffi.new "ms_thread_usage" --[[@as table]]
  for index, thread in ipairs(self.workers) do
    C.ms_thread_read_usage(thread, usage)
    reading.workers[index] = { cpu_s = usage.cpu_s, script_s = usage.script_s, waiting_s = usage.waiting_s }
  end
  return reading
end

--- Adds how far each counter has moved to `total`.
---@param total table
---@param before table
---@param after table
local function add_change(total, before, after)
  for name, value in pairs(after) do
    if type(value) == "table" then
      total[name] = total[name] or {}
      add_change(total[name], before[name] or {}, value)
    else
      total[name] = (total[name] or 0) + value - (before[name] or 0)
    end
  end
end

function Meter:open()
  self.open_windows = self.open_windows + 1
  self.opening = self.opening or self:read()
end

function Meter:close()
  self.open_windows = self.open_windows - 1
  if self.open_windows == 0 then
    add_change(self.usage, self.opening, self:read())
    self.opening = nil
  end
end

---@param seconds number
function Meter:note_pause(seconds)
  if self.opening then
    self.usage.paused_s = (self.usage.paused_s or 0) + seconds
  end
end

return Meter
