-- Watches the server from a connection of its own: its counters, its process if that is local, and
-- the round trip to it. Nothing here may fail or hold up a run, so each step is tried, and waited for briefly.
local ffi = require "ffi"
local C = require "moonsmack.core"
local Connection = require "moonsmack.runtime.connection"
local dialects = require "moonsmack.runtime.dialects"
local maps = require "moonsmack.support.maps"
local scheduler = require "moonsmack.runtime.scheduler"

---@class Monitor
---@field address smack.Address
---@field db? smack.Connection
---@field pid? integer the server's, if it runs under this kernel
---@field is_local? boolean
---@field before? table<string, number> its counters as the first window opened
---@field status? table<string, number> how they have changed
---@field idle_rtt_s? number
---@field loaded_rtt_s? number
local Monitor = {}
Monitor.__index = Monitor

local PATIENCE_S = 1

--- Runs `body` in a task of its own, and waits a little for it.
---@param body function
local function attempt(body)
  local ended, changes = false, scheduler.signal()
  scheduler.spawn(function()
    pcall(body)
    ended = true
    changes:notify()
  end)
  changes:wait(function()
    return ended
  end, C.ms_now() + PATIENCE_S)
end

---@param path string
---@return string
local function read_proc(path)
  local file = io.open(path)
  local text = file and file:read "*a"
  if file then
    file:close()
  end
  return text or ""
end
Monitor.read_proc = read_proc

--- Logs in, and returns the least round trip that the kernel saw. That is the handshake's, which
--- no server process takes part in.
---@param place smack.Address
---@return smack.Connection
---@return number? rtt_s
local function log_in(place)
  local db, traffic = Connection.new(place):open(), ffi.new "ms_traffic" --[[@as table]]
  return db, C.ms_connection_read_traffic(db.handle, traffic) and traffic.least_rtt_s or nil
end

---@param place smack.Address
---@return Monitor
function Monitor.open(place)
  local self = setmetatable({ address = place }, Monitor)
  attempt(function()
    local db, rtt_s = log_in(place)
    local peer_pid = C.ms_connection_peer_pid(db.handle)
    self.idle_rtt_s, self.is_local = rtt_s, C.ms_connection_peer_is_local(db.handle)
    local found, pid = pcall(dialects[place.engine].find_process, db, self.is_local, read_proc)
    self.db, self.pid = db, peer_pid > 0 and peer_pid or found and pid or nil
    self.is_local = self.is_local or self.pid ~= nil
  end)
  return self
end

--- Reads the server's counters. The first reading is the one that later ones are set against.
function Monitor:read_status()
  attempt(function()
    local now = dialects[self.address.engine].read_counters(self.db, self.before ~= nil)
    self.status = self.before and maps.add_change({}, self.before, now)
    self.before = self.before or next(now) and now or nil
  end)
end

--- A further login while the load runs shows whether packets queue on the way.
function Monitor:probe()
  attempt(function()
    local db, rtt_s = log_in(self.address)
    self.loaded_rtt_s = rtt_s
    db:close()
  end)
end

--- The CPU seconds of the server's process and its children, if they can be read.
---@return number?
function Monitor:cpu_s()
  local ticks
  local family = self.pid and self.pid .. " " .. read_proc(("/proc/%d/task/%d/children"):format(self.pid, self.pid))
  for pid in (family or ""):gmatch "%d+" do
    local fields = read_proc("/proc/" .. pid .. "/stat"):match("^.*%)" .. (" %S+"):rep(11) .. "( %d+ %d+ %d+ %d+)")
    for count in (fields or ""):gmatch "%d+" do
      ticks = (ticks or 0) + count
    end
  end
  return ticks and ticks / C.ms_ticks_per_second()
end

return Monitor
